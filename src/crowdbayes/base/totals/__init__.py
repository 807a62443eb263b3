"""How many tasks are of each class, with an interval."""
