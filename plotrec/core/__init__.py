"""What every other package stands on: array types, histories, the catalogue, the runtime and the torch loop."""
