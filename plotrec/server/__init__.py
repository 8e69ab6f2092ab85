"""The HTTP API and its page: parse, call, answer."""
