"""From arrays by case and term to rows of long tables."""

from __future__ import annotations

import numpy as np

from lime_cli.lime.fitter import Fitter
from lime_cli.rows import Ints, Objects


def case_labels(fitter: Fitter) -> dict[str, Objects]:
    targets = np.array(fitter.setting.targets, dtype=object)
    return {"QueryID": fitter.batch.ids[fitter.queries], "Target": targets[fitter.targets]}


def shown_terms(fitter: Fitter) -> tuple[Ints, Ints]:
    """The case and the term of each row of a table of estimates."""
    order = fitter.around.term_order
    cases, places = np.nonzero(fitter.terms.is_shown[:, order])
    return cases, order[places]
