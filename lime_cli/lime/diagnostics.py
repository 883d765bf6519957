"""Tables with which a validator can check an explanation: the kernel sweep and the generated rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lime_cli.data.inputs import Interval
from lime_cli.lime.fitter import Fitter
from lime_cli.lime.pieces import case_labels, shown_terms
from lime_cli.lime.terms import Estimates
from lime_cli.rows import Bools, Floats
from lime_cli.tables import OUT_OF_RANGE, SAMPLES, Piece, joined


def kernel_sweep(fitter: Fitter, widths: Sequence[float]) -> tuple[Piece, Bools]:
    """The sweep table, and for each case and term whether its sign depends on the width."""
    terms, labels = fitter.terms, case_labels(fitter)
    cases, places = shown_terms(fitter)
    pieces = []
    rises, falls = np.zeros((2, *terms.value.shape), bool)
    for width in widths:
        fitted = fitter.fit(fitter.cases, width)
        estimates = Estimates(terms, fitted)
        # A sign counts only where another seed would not change it.
        rises |= estimates.estimate > 2 * estimates.std_err
        falls |= estimates.estimate < -2 * estimates.std_err
        by_case = {
            **labels,
            "KernelWidth": fitted.width,
            "PredictionError": fitter.gaps(fitted, fitter.cases),
            "ExplainerRMSE": fitted.rmse,
            "ProbeRMSE": fitter.probe_errors(fitted),
            "RSquare": fitted.r_square,
            "EffectiveSampleSize": fitted.effective_size,
        }
        piece = {name: values[cases] for name, values in by_case.items()}
        pieces.append(piece | {name: values[cases, places] for name, values in estimates.columns().items()})
    changes = rises & falls & (terms.inputs > 0)
    table = {**joined(pieces), "SignChanges": np.tile(changes[cases, places], len(widths))}
    in_query_order = np.tile(cases, len(widths)).argsort(kind="stable")
    return {name: values[in_query_order] for name, values in table.items()}, changes


def generated_rows(fitter: Fitter, widths: Floats) -> dict[str, Piece]:
    """The rows that each case's surrogate was fitted to, and the share of them beyond the reference range."""
    labels, samples, shares = case_labels(fitter), [], {}
    intervals = {item.name: item for item in fitter.setting.inputs if isinstance(item, Interval)}
    for case, width in enumerate(widths):
        source = fitter.steadied if fitter.is_steadied[case] else fitter
        ((_, neighborhood, (place,)),) = source.neighborhoods(np.array([case]), width)
        distances, weights = (
            np.sqrt(neighborhood.squared_distances()[place]),
            fitter.weights(neighborhood, width),
        )
        values = neighborhood.values(place)
        rows = {
            **{name: np.full(len(distances), column[case], dtype=object) for name, column in labels.items()},
            "Distance": distances,
            "Weight": np.ones_like(distances) if weights is None else weights[place],
            "Prediction": neighborhood.predictions[place, :, fitter.targets[case]],
            **{f"{name} (input)" if name in SAMPLES.columns else name: v for name, v in values.items()},
        }
        is_used = slice(None) if neighborhood.prior is None else neighborhood.prior[place] > 0
        samples.append({name: column[is_used] for name, column in rows.items()})
        for name in filter(intervals.__contains__, values):
            key = labels["QueryID"][case], labels["Target"][case], name
            shares[key] = intervals[name].is_outside(values[name][is_used]).mean()
    keys = np.array(list(shares), dtype=object).reshape(-1, 3).T
    outside = dict(zip(OUT_OF_RANGE.columns, (*keys, np.array(list(shares.values()))), strict=True))
    return {SAMPLES.name: joined(samples), OUT_OF_RANGE.name: outside}
