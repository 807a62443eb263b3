"""Pairs: which of two is better."""
