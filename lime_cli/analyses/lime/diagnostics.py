"""Tables with which a validator can check an explanation: the kernel sweep and the generated rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lime_cli.analyses.lime.fit.terms import Estimates
from lime_cli.analyses.lime.fitter import Fitter
from lime_cli.data.inputs import Interval
from lime_cli.rows import Bools
from lime_cli.spec import limits
from lime_cli.spec.plan import RunPlan
from lime_cli.tables import OUT_OF_RANGE, SAMPLES, Piece, joined


def kernel_sweep(fitter: Fitter, widths: Sequence[float]) -> tuple[Piece, Bools]:
    """The sweep table, and for each case and term whether its sign depends on the width."""
    terms, labels = fitter.terms, fitter.labels()
    cases, places = fitter.shown_terms()
    pieces = []
    rises, falls = np.zeros((2, *terms.value.shape), bool)
    for width in widths:
        fitted = fitter.fit(width)
        estimates = Estimates(terms, fitted)
        # A sign counts only where another seed would not change it.
        rises |= estimates.estimate > 2 * estimates.std_err
        falls |= estimates.estimate < -2 * estimates.std_err
        by_case = {
            **labels,
            "KernelWidth": np.full(len(fitter.queries), width),
            "PredictionError": fitter.gaps(fitted),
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


def check_samples(plan: RunPlan, cases: int, reference_rows: int) -> None:
    """Refuse a run that would write too many generated rows."""
    spec = plan.spec
    rows = reference_rows if spec.sampling == "reference" else spec.sample_size
    if spec.diagnostics.samples and cases * rows > limits.SAMPLED_ROWS:
        raise plan.refuse(
            "diagnostics.samples",
            f"diagnostics.samples may write at most {limits.SAMPLED_ROWS:,} rows; "
            "pick a few queries with data.rows or data.where",
        )


def generated_rows(fitter: Fitter, width: float | None) -> dict[str, Piece]:
    """The rows that each case's surrogate was fitted to, and the share of them beyond the reference range."""
    samples, shares = [], {}
    intervals = {item.name: item for item in fitter.context.inputs if isinstance(item, Interval)}
    found = (n.rows(at, width) for n in fitter.neighborhoods(width) for at in range(len(n.predictions)))
    for query, (distances, weights, predictions, values) in zip(fitter.batch.ids, found, strict=True):
        for target, scores in zip(fitter.context.targets, predictions.T, strict=True):
            rows = {
                "QueryID": np.full(len(scores), query, object),
                "Target": np.full(len(scores), target, object),
            }
            rows |= {"Distance": distances, "Weight": weights, "Prediction": scores}
            samples.append(
                rows | {f"{n} (input)" if n in SAMPLES.columns else n: v for n, v in values.items()}
            )
            for name in filter(intervals.__contains__, values):
                shares[query, target, name] = intervals[name].is_outside(values[name]).mean()
    keys = np.array(list(shares), dtype=object).reshape(-1, 3).T
    outside = dict(zip(OUT_OF_RANGE.columns, (*keys, np.array(list(shares.values()))), strict=True))
    return {SAMPLES.name: joined(samples), OUT_OF_RANGE.name: outside}
