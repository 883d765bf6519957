"""The commands: the only place that knows click, prints, or exits."""
