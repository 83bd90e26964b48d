"""A Spanish-language line for claims on device insurance."""
