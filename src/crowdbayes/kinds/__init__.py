"""A folder for each kind of answer."""
