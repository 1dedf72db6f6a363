"""Reading users' rows, and setting some aside to judge by. Nothing here imports torch."""
