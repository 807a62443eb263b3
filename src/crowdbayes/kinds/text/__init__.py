"""Free text: transcriptions and translations."""
