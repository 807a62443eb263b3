"""A file's rows as text, however it is stored."""
