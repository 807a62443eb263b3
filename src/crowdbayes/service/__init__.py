"""The HTTP routes and the dashboard. Nothing else imports the web framework."""
