"""Chunks, executors and checkpoints."""
