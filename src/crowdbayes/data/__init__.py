"""The coded answers and everything that is aligned with them."""
