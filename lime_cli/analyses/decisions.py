"""Which way is adverse, and where the cut-off lies: as `decision` says, unless a key says it itself."""

from __future__ import annotations

import numpy as np
from scipy.special import expit, logit

from lime_cli.analyses.context import Context
from lime_cli.errors import SpecError
from lime_cli.rows import Bools, Floats
from lime_cli.spec.analyses import Decision, Direction


def is_adverse(decision: Decision | None, scale: str, scores: Floats) -> Bools:
    """Of scores on that scale. Without a decision, every query counts."""
    if not decision:
        return np.ones(len(scores), bool)
    cutoff = cutoff_on(decision, scale)
    return np.asarray(scores > cutoff if decision.direction == "up" else scores < cutoff)


def cutoff_on(decision: Decision, scale: str) -> float:
    return float(logit(decision.cutoff)) if scale == "logOdds" else decision.cutoff


def check_decision(context: Context) -> None:
    decision = context.spec.decision
    if decision and not 0 < decision.cutoff < 1 and _gives_probabilities(context):
        raise _no_probability(context, decision.cutoff, "decision")


def cutoff_score(context: Context, stated: float | None, key: str) -> float:
    """A score on the spec's scale: the one stated at `key`, or else the decision's."""
    if stated is None:
        assert context.spec.decision
        return cutoff_on(context.spec.decision, context.spec.scale)
    if context.is_probability and not 0 < stated < 1:
        raise _no_probability(context, stated, key)
    if context.is_log_odds and 0 < stated < 1:
        context.notes[key] = (
            f"{key} is in log-odds, where {stated:g} is a probability of {expit(stated):.3g}. "
            f"For a probability of {stated:g}, write {logit(stated):.4g}."
        )
    return stated


def _no_probability(context: Context, value: float, key: str) -> SpecError:
    return context.plan.refuse(
        key,
        f"the model gives probabilities, and {value:g} is not one; write 20% as 0.2. "
        "For points, explain a function that returns them",
    )


def adverse_direction(context: Context, stated: Direction | None) -> Direction:
    """A probability is taken to be of the bad event. Of any other score, a guess would invert the reasons."""
    if direction := stated or (context.spec.decision and context.spec.decision.direction):
        return direction
    if _gives_probabilities(context):
        return "up"
    raise context.plan.refuse(
        "reasons",
        "the model's output is not a class probability, so it is not known whether a high score is bad; "
        "add decision, as in {adverseBelow: 600}, or set reasons.direction to up or down",
    )


def _gives_probabilities(context: Context) -> bool:
    """A function does not say what it returns, so its scores must tell."""
    if context.is_probability or context.is_log_odds:
        return True
    if context.model.is_classifier is not None or (scores := context.reference_scores) is None:
        return False
    return bool(np.nanmin(scores) >= 0 and np.nanmax(scores) <= 1)
