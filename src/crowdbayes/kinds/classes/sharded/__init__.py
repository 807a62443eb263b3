"""A fit to a Dask DataFrame: its tasks are shared out, and only sums, tables and bounded samples travel."""
