"""Which way is adverse, and where the cut-off lies: as `decision` says, unless a key says it itself."""

from __future__ import annotations

import numpy as np
from scipy.special import expit, logit

from lime_cli.analyses.context import Context
from lime_cli.rows import Bools, Floats
from lime_cli.spec.effects import Direction


def is_adverse(context: Context, scores: Floats) -> Bools:
    """Of scores on the spec's scale. Without a decision, every query counts."""
    if not (decision := context.spec.decision):
        return np.ones(len(scores), bool)
    cutoff = cutoff_score(context, None, "decision")
    return np.asarray(scores > cutoff if decision.direction == "up" else scores < cutoff)


def cutoff_score(context: Context, stated: float | None, key: str) -> float:
    """A score on the spec's scale: the one stated at `key`, or else the decision's."""
    if stated is None:
        assert context.spec.decision
        key, stated, is_probability = (
            "decision",
            context.spec.decision.cutoff,
            context.is_probability or context.is_log_odds,
        )
    else:
        is_probability = context.is_probability
    if is_probability and not 0 < stated < 1:
        raise context.plan.refuse(key, f"{stated:g} is not a probability between 0 and 1; write 20% as 0.2")
    if context.is_log_odds and key == "decision":
        return float(logit(stated))
    if context.is_log_odds:
        context.notes[key] = f"{key} is in log-odds, and {stated:g} is a probability of {expit(stated):.3g}."
    return stated


def adverse_direction(context: Context, stated: Direction | None) -> Direction:
    """A probability is taken to be of the bad event. Of any other score, a guess would invert the reasons."""
    if direction := stated or (context.spec.decision and context.spec.decision.direction):
        return direction
    if context.is_probability or context.is_log_odds or _gives_probabilities(context):
        return "up"
    raise context.plan.refuse(
        "reasons",
        "the model's output is not a class probability, so it is not known whether a high score is bad; "
        "add decision, as in {adverseBelow: 600}, or set reasons.direction to up or down",
    )


def _gives_probabilities(context: Context) -> bool:
    """A function does not say what it returns, so its scores must tell."""
    if context.model.is_classifier is not None or (scores := context.reference_scores) is None:
        return False
    return bool(np.nanmin(scores) >= 0 and np.nanmax(scores) <= 1)
