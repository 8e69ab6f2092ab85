"""The models that are torch networks, and what they share: inputs, batches and fitting."""
