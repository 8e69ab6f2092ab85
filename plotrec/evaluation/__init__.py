"""Splits, metrics and the experiment that compares models."""
