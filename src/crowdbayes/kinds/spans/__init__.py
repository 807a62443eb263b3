"""Spans in text: names, phrases, passages."""
