"""What models learn from: ratings, catalogues, plots and words."""
