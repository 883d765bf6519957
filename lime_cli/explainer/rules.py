"""Checking the spec's derived columns and constraints against the reference data."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lime_cli.data.inputs import Input, Interval, label
from lime_cli.data.rules import Derived, Rules
from lime_cli.explainer.names import Names
from lime_cli.rows import Rows


def fit_rules(names: Names, reference: pd.DataFrame, inputs: Sequence[Input]) -> Rules:
    codes = {item.name: list(item.special) for item in inputs if isinstance(item, Interval)}
    values = {name: reference[name].to_numpy() for name in names.operands if name in reference}
    derived = []
    for name, (key, formula) in names.derived.items():
        column = Derived(name, formula, codes)
        if name in reference:
            stored = reference[name].to_numpy()
            column = column.fitted_to(values, stored)
            if len(wrong := np.flatnonzero(column.contradicts(values, stored))):
                row = wrong[0]
                operands = ", ".join(f"{source} is {label(values[source][row])}" for source in formula.names)
                raise names.plan.refuse(
                    key,
                    f"{len(wrong):,} reference rows contradict {formula.text}. "
                    f"In row {reference.index[row] + 1}, {operands}, "
                    f"which gives {label(column.compute(values)[row])}, but {name} is {label(stored[row])}; "
                    "correct the formula or the data",
                )
        values[name] = column.compute(values)
        derived.append(column)
    rules = Rules(tuple(derived), tuple(names.constraints), codes)
    for place, is_broken in enumerate(rules.broken(Rows.from_frame(reference[sorted(rules.sources)]))):
        if is_broken.mean() > 0.5:
            message = f"{is_broken.mean():.0%} of the reference rows break {rules.constraints[place].text}"
            raise names.plan.refuse(f"constraints.{place}", f"{message}; correct it")
    return rules
