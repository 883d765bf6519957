"""Exact interventional Shapley values of tree ensembles, on the scale on which their trees add up."""

from lime_cli.models.exact.trees import ExactTrees, exact_trees, may_be_exact

__all__ = ["ExactTrees", "exact_trees", "may_be_exact"]
