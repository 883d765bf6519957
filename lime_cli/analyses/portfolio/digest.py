"""What is kept of a chunk once its tables are written."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from lime_cli.analyses.portfolio import counts, gates
from lime_cli.analyses.portfolio.effects import Contributions
from lime_cli.data.census import Counts
from lime_cli.rows import Bools
from lime_cli.tables import (
    ESTIMATES,
    FIDELITY,
    PREDICTIONS,
    REASON_EFFECTS,
    REJECTED,
)

# An explanation shows its largest few inputs, of those that reach a share of the leading one.
_SHOWN, _SHOWN_SHARE = 5, 0.25


@dataclass(frozen=True)
class Digest:
    """What the summary and the gates need from a chunk, as plain lists that JSON holds exactly."""

    read: int
    rejected: list[list[str]]  # ids and causes
    counts: Counts
    # For each query and target:
    ids: list[str]
    targets: list[str]
    flags: list[str]
    measures: dict[str, list[float]]
    shown: list[list[int]]  # twice the place in `inputs`, plus 1 if it lowers the prediction
    # Variable and Level; and for each target and input, the sum of rises, that of falls, and the leads.
    inputs: list[tuple[str, str]]
    totals: dict[str, list[list[float]]]
    answers: dict[str, dict[str, list[list[str]]]]  # by target and table

    @classmethod
    def of(cls, tables: Mapping[str, pd.DataFrame], kind: str, read: int, census: Counts) -> Digest:
        fidelity = tables[FIDELITY.name if FIDELITY.name in tables else PREDICTIONS.name]
        # A region is a different thing in each image, so there is nothing to add up.
        if ESTIMATES.name in tables and kind != "image":
            found = Contributions.of(tables[ESTIMATES.name], are_parts=kind == "text")
        elif REASON_EFFECTS.name in tables:
            found = Contributions.of_reasons(tables[REASON_EFFECTS.name], len(fidelity))
        else:
            found = Contributions.none(len(fidelity))
        rejected = tables[REJECTED.name].to_numpy().tolist()
        codes, targets = pd.factorize(fidelity["Target"].to_numpy())
        totals = {target: _totals(found, codes[found.cases] == code) for code, target in enumerate(targets)}
        ids, labels, cells = (fidelity[name].tolist() for name in ("QueryID", "Target", "Flags"))
        measures = {name: values.tolist() for name, values in gates.measures(fidelity).items()}
        answers = {target: counts.answers(tables, target) for target in targets}
        return cls(
            read, rejected, census, ids, labels, cells, measures, _shown(found), found.names, totals, answers
        )


def _totals(found: Contributions, is_counted: Bools) -> list[list[float]]:
    weights = (found.values.clip(min=0), (-found.values).clip(min=0), found.is_lead)
    sums = [np.bincount(found.inputs, weight * is_counted, len(found.names)) for weight in weights]
    return list(np.transpose(sums).tolist())


def _shown(found: Contributions) -> list[list[int]]:
    is_shown = (found.ranks < _SHOWN) & found.reaches(_SHOWN_SHARE)
    effects = (2 * found.inputs + (found.values < 0))[is_shown].tolist()
    bounds = np.searchsorted(found.cases[is_shown], np.arange(found.count + 1)).tolist()
    return [effects[start:end] for start, end in pairwise(bounds)]
