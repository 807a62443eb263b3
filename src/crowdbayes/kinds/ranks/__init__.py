"""Rankings: full, partial and top-k lists, with ties."""
