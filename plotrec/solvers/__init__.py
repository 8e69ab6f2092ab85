"""Ratings to factors: compiled loops, with arrays in and arrays out."""
