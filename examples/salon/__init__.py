"""A salon's booking line."""
