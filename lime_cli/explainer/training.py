"""Checking what a model's file leaves unsaid against what the model remembers of its training data."""

from __future__ import annotations

import pandas as pd

from lime_cli.errors import listing
from lime_cli.explainer.names import Names
from lime_cli.models.adapters.boosters import likely_missing_code
from lime_cli.models.memory import likelier_order


def check_against_training(names: Names, reference: pd.DataFrame) -> None:
    model, given = names.model, list(names.arguments.values())
    if not set(reference).issuperset(given):
        return
    if model.width and (order := likelier_order(model, reference[given])):
        key = "model.columns" if names.plan.spec.model.columns else "input"
        raise names.plan.refuse(
            key,
            "the model takes its columns by position, and what it remembers of them contradicts "
            f"the order in {key}; list them as in training, which looks like {listing(order, 100)}",
        )
    if model.forgot_missing and (code := likely_missing_code(model.estimator, reference[given])):
        raise names.plan.refuse(
            "model",
            f"the model seems to have been trained with {code:.0f} for missing, which it does not record; "
            f"set model.missing to {code:.0f}, or to nan if that was an ordinary value",
        )
