"""Scores, comparisons and timings. Nothing here imports torch."""
