"""From a query to a list: candidates, signals, one score, constraints."""
