"""A run's results on the console."""
