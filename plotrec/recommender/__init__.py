"""The public object, and what it is asked."""
