"""LIME as an analysis: from a batch of queries to rows of Parameter Estimates and Explainer Fidelity."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from lime_cli import flags
from lime_cli.data.inputs import label
from lime_cli.lime.auto import fit_widest_faithful
from lime_cli.lime.diagnostics import generated_rows, kernel_sweep
from lime_cli.lime.fitter import Fitter
from lime_cli.lime.neighborhood import Sampler, probe_size
from lime_cli.lime.pieces import case_labels, shown_terms
from lime_cli.lime.surrogate import Surrogates
from lime_cli.lime.terms import Estimates
from lime_cli.rows import Bools, Floats
from lime_cli.setting import Batch, Setting
from lime_cli.tables import (
    ESTIMATES,
    FIDELITY,
    FLAG_SEPARATOR,
    INFORMATION,
    OUT_OF_RANGE,
    SAMPLES,
    SWEEP,
    Piece,
)

_POOR_R_SQUARE = 0.5
_FAR = 0.1  # of the yardstick
# What is done for a whole batch costs less for each query when the batch spans several model calls.
_CALLS_PER_BATCH = 8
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

Doubts = Iterator[tuple[int, tuple[str, ...]]]  # a case and some of its flags


class Explainer:
    def __init__(self, setting: Setting, sampler: Sampler) -> None:
        self.setting, self.sampler = setting, sampler
        self.spec = spec = setting.plan.spec
        self.width = spec.exponential_kernel or sampler.default_width
        self.tables = (ESTIMATES.name, FIDELITY.name, *sampler.tables)
        self.tables += (SWEEP.name,) if spec.diagnostics.kernel_sweep else ()
        self.tables += (SAMPLES.name, OUT_OF_RANGE.name) if spec.diagnostics.samples else ()
        self.batch_size = sampler.queries_per_call * (_CALLS_PER_BATCH if sampler.is_tilted else 1)
        draws = 1 + sampler.is_tilted * (len(spec.diagnostics.kernel_sweep) + (self.width == "auto"))
        self.rows_per_query = draws * sampler.sample_size + probe_size(sampler.sample_size)

    def information(self) -> Piece:
        spec = self.spec
        rows = {
            "Sample Size": self.sampler.sample_size,
            "Kernel": "Exponential",
            "Kernel Width": "Auto" if self.width == "auto" else label(float(self.width)),
            "Explainer Type": "LASSO Regression" if spec.selection == "lasso" else "Linear Regression",
            "Seed": spec.seed,
            **self.sampler.information(),
            "Minimum Effects": spec.min_effects,
            "Maximum Effects": spec.max_effects,
            "Scale": "Log Odds"
            if spec.scale == "logOdds"
            else "Probability"
            if self.setting.is_probability
            else None,
        }
        names = [name for name in dict.fromkeys((*_FIRST_ROWS, *rows)) if rows.get(name) is not None]
        columns = np.array([(name, str(rows[name])) for name in names], dtype=object).T
        return dict(zip(INFORMATION.columns, columns, strict=True))

    def analyse(self, batch: Batch) -> Mapping[str, Piece]:
        fitter = Fitter(self.setting, self.sampler, batch)
        if self.width == "auto":
            fitted, yardsticks = fit_widest_faithful(fitter)
        else:
            fitted = fitter.fit(fitter.cases, self.width)
            yardsticks = fitter.yardsticks(fitted.spread)
        estimates = Estimates(fitter.terms, fitted)
        doubts = [*_fit_doubts(fitter, fitted, yardsticks), *_close_ranks(estimates)]
        doubts += _overshoots(fitter, fitted, yardsticks)
        pieces = {ESTIMATES.name: _estimates(fitter, estimates), **fitter.around.pieces()}
        if widths := self.spec.diagnostics.kernel_sweep:
            pieces[SWEEP.name], changes = kernel_sweep(fitter, widths)
            doubts += _about_inputs(flags.SIGN, fitter, changes)
        if self.spec.diagnostics.samples:
            pieces.update(generated_rows(fitter, fitted.width))
        return {**pieces, FIDELITY.name: _fidelity(fitter, fitted, iter(doubts))}


def _estimates(fitter: Fitter, estimates: Estimates) -> Piece:
    terms, estimate = fitter.terms, estimates.estimate
    by_term = {
        **estimates.columns(),
        "QueryValue": terms.value,
        "Contribution": estimate * terms.value + 0.0,
        "CenteredContribution": estimate * (terms.value - terms.mean) + 0.0,
    }
    cases, places = shown_terms(fitter)
    labels = {name: values[cases] for name, values in case_labels(fitter).items()}
    return labels | {name: values[cases, places] for name, values in by_term.items()}


def _fidelity(fitter: Fitter, fitted: Surrogates, doubts: Doubts) -> Piece:
    by_case: list[tuple[str, ...]] = [() for _ in fitter.cases]
    for case, found in doubts:
        by_case[case] += found
    cells = [
        FLAG_SEPARATOR.join((*found, *fitter.around.flags(query), *fitter.batch.flags[query]))
        for found, query in zip(by_case, fitter.queries.tolist(), strict=True)
    ]
    return {
        **case_labels(fitter),
        "ModelPrediction": fitter.predictions,
        "ExplainerPrediction": fitted.coefficients[:, 0],
        "ExplainerRMSE": fitted.rmse,
        "RSquare": fitted.r_square,
        "EffectiveSampleSize": fitted.effective_size,
        "KernelWidth": fitted.width,
        "Flags": np.array(cells, dtype=object),
        "ProbeRMSE": fitter.probe_errors(fitted),
    }


def _fit_doubts(fitter: Fitter, fitted: Surrogates, yardsticks: Floats) -> Doubts:
    tests = {
        flags.POOR_FIT: fitted.r_square < _POOR_R_SQUARE,
        flags.FAR: fitter.gaps(fitted, fitter.cases) > _FAR * yardsticks,
        flags.FEW_SAMPLES: fitted.is_thin,
        flags.FLAT: (fitted.spread == 0) & ~fitted.is_thin,
        flags.COLLINEAR: fitted.is_aliased & ~fitted.is_thin,
        flags.STEADIED: fitter.is_steadied,
        flags.CLIPPED: fitted.is_clipped,
    }
    return ((case, (flag.name,)) for flag, holds in tests.items() for case in np.flatnonzero(holds).tolist())


def _overshoots(fitter: Fitter, fitted: Surrogates, yardsticks: Floats) -> Doubts:
    too_large = fitter.overshoots(fitted, yardsticks)
    if not fitter.setting.is_probability:  # then the yardstick tells only if it is from a wider neighbourhood
        is_auto = fitter.setting.plan.spec.exponential_kernel == "auto"
        too_large &= is_auto & (fitted.width[:, None] < fitter.sampler.default_width)
    return _about_inputs(flags.OVERSHOOT, fitter, too_large)


def _about_inputs(flag: flags.Flag, fitter: Fitter, by_term: Bools) -> Doubts:
    by_input = fitter.terms.by_input(np.logical_or, by_term)
    for case in np.flatnonzero(by_input.any(axis=1)).tolist():
        yield case, flag.about(fitter.terms.input_names(case, np.flatnonzero(by_input[case])))


def _close_ranks(estimates: Estimates) -> Doubts:
    """Cases whose two leading inputs another seed could swap."""
    effects, deviations = estimates.centered_by_input()
    if effects.shape[1] < 3:
        return
    each, leaders = (
        np.arange(len(effects))[:, None],
        np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :2],
    )
    sizes, shifts = (
        np.abs(effects[each, leaders]),
        deviations[each, leaders] * np.sign(effects[each, leaders, None]),
    )
    noise = np.linalg.norm(shifts[:, 0] - shifts[:, 1], axis=1) + 1e-9 * sizes[:, 0]
    for case in np.flatnonzero((sizes[:, 1] > 0) & (sizes[:, 0] - sizes[:, 1] <= 2 * noise)).tolist():
        yield case, flags.CLOSE.about(estimates.terms.input_names(case, leaders[case]))
