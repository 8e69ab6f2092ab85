"""Where plots come from. Knows films and HTTP, and nothing of models."""
