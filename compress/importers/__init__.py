"""Reading transformers' models into our Transformer. A family is one small file."""
