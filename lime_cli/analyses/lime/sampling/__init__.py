"""Neighbourhoods of a table's row, a text and an image."""
