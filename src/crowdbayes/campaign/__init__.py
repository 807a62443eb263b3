"""The running project: its file, and the decisions in it."""
