"""Turning cells into numbers, dates and levels."""
