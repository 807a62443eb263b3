"""What the kinds share whose answer is a whole of parts: spans, a text, a ranking, outlines."""
