"""Running stages in order, resumably, and choosing them against a budget."""
