"""Options for partial dependence, what-if curves and reasons."""

from __future__ import annotations

from lime_cli.spec.base import Name, Section, Some


class PartialDependence(Section):
    """The model's average curve along an input, and the ICE curves behind it."""

    variables: Some[Name]
    """The inputs."""


class WhatIf(Section):
    """Each query's own ICE curves."""

    variables: Some[Name]
    """The inputs."""


class Reasons(Section):
    """Why each query scores as it does."""

    count: int = 4
    """The most reasons for a query."""
