"""A run: keyed tasks on an Explainer, one scheduler, checkpoints and the record."""
