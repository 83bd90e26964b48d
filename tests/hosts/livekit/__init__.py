"""What is particular to the LiveKit host."""
