"""The estimators, one to a file."""
