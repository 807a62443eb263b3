"""Answers that name one class."""
