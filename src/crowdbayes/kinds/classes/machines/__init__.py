"""Machines in the crowd: what others have predicted, and a network that learns from features beside the answers."""
