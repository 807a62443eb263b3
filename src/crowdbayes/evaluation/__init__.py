"""Measuring models and policies."""
