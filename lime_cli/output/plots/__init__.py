"""Charts of a finished run. Each is a small function from rows of its tables to a `Chart`."""
