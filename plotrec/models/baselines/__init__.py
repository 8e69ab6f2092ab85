"""Models that read no text and are no networks."""
