"""Random calls, and what must hold in every one of them."""
