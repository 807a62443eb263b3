"""Answers that are grades on a scale."""
