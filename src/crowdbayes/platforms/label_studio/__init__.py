"""Label Studio, live."""
