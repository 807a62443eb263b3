"""Slow, literal transcriptions of the equations. They share no code with the package."""
