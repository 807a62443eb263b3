"""The platforms that a campaign talks to, and what they share."""
