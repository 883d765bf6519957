"""From a model's files to its library's object."""
