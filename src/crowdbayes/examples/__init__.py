"""Short programs that use crowdbayes from end to end, on simulated data."""
