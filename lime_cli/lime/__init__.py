"""LIME itself: neighbourhoods, one kernel and one surrogate fit."""
