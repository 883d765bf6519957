"""Synthetic data and small models for the example specs."""
