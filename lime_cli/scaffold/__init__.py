"""A first spec for a model and its data: what `init` prints."""

from lime_cli.scaffold.proposal import propose_spec

__all__ = ["propose_spec"]
