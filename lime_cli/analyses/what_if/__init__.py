"""Each query's own curves, and the smallest change that reaches a goal."""
