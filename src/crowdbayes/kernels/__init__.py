"""Arrays in, arrays out: the thread runner and the drivers of the compiled loops."""
