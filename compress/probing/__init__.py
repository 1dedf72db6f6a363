"""Importing a hand-written module by watching what it computes. Its code and its names play no part."""
