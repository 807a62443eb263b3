"""The Monte Carlo study, and the replay of stopping rules in hindsight."""
