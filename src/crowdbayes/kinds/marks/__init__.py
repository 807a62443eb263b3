"""Answers that are points or boxes on an image."""
