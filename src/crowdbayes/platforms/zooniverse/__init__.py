"""Zooniverse, live: through Caesar, through the Panoptes API, or both."""
