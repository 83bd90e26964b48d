"""Flows that most phone lines have, written as a user would write them."""
