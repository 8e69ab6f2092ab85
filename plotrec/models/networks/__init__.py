"""What the models that are torch networks share: their inputs, their batches, and their fitting."""
