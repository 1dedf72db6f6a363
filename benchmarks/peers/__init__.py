"""What runs in the peers' own environment, which holds an older transformers than ours."""
