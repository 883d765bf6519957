"""One surrogate fit for every kind of neighbourhood."""
