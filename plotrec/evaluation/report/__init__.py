"""The results as tables, charts and one page."""
