"""The flags of Explainer Fidelity."""

from __future__ import annotations

import numpy as np

from lime_cli import flags
from lime_cli.analyses.lime.contributions import Contributions
from lime_cli.analyses.lime.fit.surrogate import Surrogates
from lime_cli.analyses.lime.fitter import Fitter
from lime_cli.analyses.shapley.ranking import material_error
from lime_cli.rows import Bools, Floats, Objects
from lime_cli.tables import FLAG_SEPARATOR

_POOR_R_SQUARE = 0.5
_CLEAR = 3  # standard errors


def flag_cells(
    fitter: Fitter, fitted: Surrogates, contributions: Contributions, sign_changes: Bools | None
) -> Objects:
    """Each case's flags. `sign_changes` marks the terms whose sign a kernel sweep found to vary."""
    terms = fitter.terms
    material = material_error(contributions.score_spread, fitter.predictions)
    tests = {
        flags.POOR_FIT: _fits_poorly(fitter, fitted, material),
        flags.FAR: fitter.gaps(fitted) > material,
        flags.FEW_SAMPLES: fitted.is_thin,
        flags.FLAT: (fitted.spread == 0) & ~fitted.is_thin,
        flags.COLLINEAR: fitted.is_aliased & ~fitted.is_thin,
        flags.CLIPPED: fitter.context.is_clipped(fitted.extreme) | contributions.is_clipped,
    }
    found: list[tuple[str, ...]] = [() for _ in fitter.queries]
    for flag, holds in tests.items():
        for case in np.flatnonzero(holds).tolist():
            found[case] += (flag.name,)
    for case in np.flatnonzero(contributions.lead.is_close(material)).tolist():
        found[case] += flags.CLOSE.about(terms.input_names(case, contributions.lead.places[case]))
    if sign_changes is not None:
        for case, changes in enumerate(terms.by_input(np.logical_or, sign_changes)):
            found[case] += flags.SIGN.about(terms.input_names(case, np.flatnonzero(changes)))
    cells = [
        FLAG_SEPARATOR.join((*doubts, *fitter.around.flags(query), *fitter.batch.flags[query]))
        for doubts, query in zip(found, fitter.queries.tolist(), strict=True)
    ]
    return np.array(cells, dtype=object)


def _fits_poorly(fitter: Fitter, fitted: Surrogates, material: Floats) -> Bools:
    is_poor = fitted.r_square < _POOR_R_SQUARE
    if fitter.sampler.width is None:
        # Close to a query the steps of any tree look like noise. That matters if it is large, or drowns all.
        errors = np.linalg.norm(fitted.deviations[:, 1:], axis=2)
        has_clear_slope = (np.abs(fitted.coefficients[:, 1:]) > _CLEAR * errors).any(axis=1)
        is_poor &= (fitted.rmse > material) | ~has_clear_slope
    return np.asarray(is_poor)
