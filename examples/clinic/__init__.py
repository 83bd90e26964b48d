"""A clinic's phone line."""
