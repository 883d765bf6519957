"""LIME as an analysis: from a batch of queries to rows of Parameter Estimates and Explainer Fidelity."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from lime_cli.analyses.base import Analysis, Batch
from lime_cli.analyses.context import Context
from lime_cli.analyses.lime.contributions import Contributions
from lime_cli.analyses.lime.diagnostics import generated_rows, kernel_sweep
from lime_cli.analyses.lime.fit.terms import Estimates
from lime_cli.analyses.lime.fitter import Fitter
from lime_cli.analyses.lime.flagging import flag_cells
from lime_cli.analyses.lime.sampling.neighborhood import Sampler, probe_size
from lime_cli.analyses.shapley.shares import Shapley
from lime_cli.data.inputs import label
from lime_cli.tables import ESTIMATES, FIDELITY, INFORMATION, OUT_OF_RANGE, SAMPLES, SWEEP, Piece

# SAS's rows of Explainer Information, in its order.
_FIRST_ROWS = (
    "Data Generation Method",
    "Sample Size",
    "Distance Method",
    "Kernel",
    "Kernel Width",
    "Mixed Distance Weight",
    "Explainer Type",
    "Include Missing as a Level",
    "Seed",
)


class Lime(Analysis):
    """`shapley` gives the centred contributions of a table's inputs. Words and regions need none."""

    def __init__(self, context: Context, sampler: Sampler, shapley: Shapley | None) -> None:
        self.context, self.sampler, self.shapley = context, sampler, shapley
        self.spec = spec = context.spec
        self.tables = (ESTIMATES.name, FIDELITY.name, *sampler.tables)
        self.tables += (SWEEP.name,) if spec.diagnostics.kernel_sweep else ()
        self.tables += (SAMPLES.name, OUT_OF_RANGE.name) if spec.diagnostics.samples else ()
        self.batch_size = min(sampler.batch_size, shapley.batch_size) if shapley else sampler.batch_size
        draws = 1 + sampler.draws_from_kernel * len(spec.diagnostics.kernel_sweep)
        self.rows_per_query = draws * sampler.sample_size + probe_size(sampler.sample_size)
        self.rows_per_query += shapley.rows_per_query if shapley else 0

    def settings(self) -> Mapping[str, Piece]:
        spec = self.spec
        rows = {
            "Sample Size": self.sampler.sample_size,
            "Kernel": "Exponential",
            "Kernel Width": label(float(self.sampler.width)) if self.sampler.width else "Auto",
            "Explainer Type": "LASSO Regression" if spec.selection == "lasso" else "Linear Regression",
            "Seed": spec.seed,
            **self.sampler.information(),
            "Minimum Effects": spec.min_effects,
            "Maximum Effects": spec.max_effects,
            "Scale": _scale(self.context),
        }
        names = [name for name in dict.fromkeys((*_FIRST_ROWS, *rows)) if rows.get(name) is not None]
        columns = np.array([(name, str(rows[name])) for name in names], dtype=object).T
        return {INFORMATION.name: dict(zip(INFORMATION.columns, columns, strict=True))}

    def analyse(self, batch: Batch) -> Mapping[str, Piece]:
        fitter, width = Fitter(self.context, self.sampler, batch), self.sampler.width
        fitted = fitter.fit(width)
        estimates = Estimates(fitter.terms, fitted)
        if self.shapley:
            contributions = Contributions.of_inputs(fitter, self.shapley.shares(batch))
        else:
            contributions = Contributions.of_parts(fitter, fitted, estimates)
        pieces = {ESTIMATES.name: _estimates(fitter, estimates, contributions), **fitter.around.pieces()}
        sign_changes = None
        if widths := self.spec.diagnostics.kernel_sweep:
            pieces[SWEEP.name], sign_changes = kernel_sweep(fitter, widths)
        if self.spec.diagnostics.samples:
            pieces.update(generated_rows(fitter, width))
        pieces[FIDELITY.name] = {
            **fitter.labels(),
            "ModelPrediction": fitter.predictions,
            "ExplainerPrediction": fitted.coefficients[:, 0],
            "ExplainerRMSE": fitted.rmse,
            "RSquare": fitted.r_square,
            "EffectiveSampleSize": fitted.effective_size,
            "KernelWidth": np.full(len(fitter.queries), width or np.nan),
            "Flags": flag_cells(fitter, fitted, contributions, sign_changes),
            "ProbeRMSE": fitter.probe_errors(fitted),
            "Baseline": contributions.baseline,
        }
        return pieces


def _scale(context: Context) -> str | None:
    if context.is_log_odds:
        return "Log Odds"
    if context.model.is_decision_function:
        return "Decision Function"
    return "Probability" if context.is_probability else None


def _estimates(fitter: Fitter, estimates: Estimates, contributions: Contributions) -> Piece:
    by_term = {
        **estimates.columns(),
        "QueryValue": fitter.terms.value,
        "Contribution": estimates.estimate * fitter.terms.value + 0.0,
        "CenteredContribution": contributions.values,
        "ContributionStdErr": contributions.errors,
    }
    cases, places = fitter.shown_terms()
    labels = {name: values[cases] for name, values in fitter.labels().items()}
    return labels | {name: values[cases, places] for name, values in by_term.items()}
