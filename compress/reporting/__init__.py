"""Results for people to read: tables in the terminal, and a page."""
