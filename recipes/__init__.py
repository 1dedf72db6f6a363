"""The shipped recipes and their sample data."""
