"""LIME: a neighbourhood of each query, and a linear surrogate fitted to it."""
