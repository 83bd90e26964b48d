"""Whole calls to the salon example, from the greeting, on a real model."""
