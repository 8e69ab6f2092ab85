"""The default model, and its twin without plots."""
