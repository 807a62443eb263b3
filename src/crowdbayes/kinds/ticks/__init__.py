"""Answers that tick any number of choices, as in a survey."""
