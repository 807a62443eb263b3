"""Models that judge a subject as a whole: surveys, and workflows of several questions."""
