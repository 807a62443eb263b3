"""Stopping early: the rule and what is built on it."""
