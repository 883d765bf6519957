"""`exponentialKernel: auto`: for each case, the widest kernel whose surrogate agrees with the model."""

from __future__ import annotations

import numpy as np

from lime_cli.lime.fitter import Fitter
from lime_cli.lime.neighborhood import Points
from lime_cli.lime.surrogate import Surrogates
from lime_cli.rows import Bools, Floats, Ints

# The ladder starts at the default width and halves it.
RUNGS = 10
# A surrogate agrees when its gap at the query is within this share of the yardstick.
AGREEMENT = 0.02
# Full-size fits for a case, once small pilot samples have pointed to a rung.
_TRIES_AFTER_PILOT = 3
# An R-square that a slope reaches, and a step does not.
_STRAIGHT = 0.9


def fit_widest_faithful(fitter: Fitter) -> tuple[Surrogates, Floats]:
    """Each case's surrogate, and the yardstick that its gap was measured against."""
    widths = fitter.sampler.default_width / 2.0 ** np.arange(RUNGS)
    if fitter.sampler.is_tilted:
        rungs, yardsticks = _pilot(fitter, widths)
        search = _Search(fitter, widths, rungs)
    else:  # the rows are scored already, so each rung costs only a fit
        search = _Search(fitter, widths, np.zeros(len(fitter.cases), np.intp))
        yardsticks = fitter.yardsticks(search.best.spread)
    for _ in range((_TRIES_AFTER_PILOT if fitter.sampler.is_tilted else RUNGS) - 1):
        search.step(AGREEMENT * yardsticks)
    # Whatever it costs, a case is not left without an effect while a wider kernel may find one.
    while search.step(np.full(len(yardsticks), np.inf)):
        pass
    if fitter.sampler.is_tilted:
        _steady(fitter, search.best, yardsticks)
    return search.best, yardsticks


def _steady(fitter: Fitter, fitted: Surrogates, yardsticks: Floats) -> None:
    """Across one step of a tree, a slope grows without end as the kernel narrows. Measure it farther out."""
    widest = fitter.sampler.default_width
    may_be_real = (fitted.r_square > _STRAIGHT) & (not fitter.setting.is_probability)
    is_step = fitter.overshoots(fitted, yardsticks).any(axis=1) & ~may_be_real
    cases = np.flatnonzero(is_step & (fitted.width < widest))
    fitter.is_steadied[cases] = True
    widths = fitted.width[cases]
    while len(cases):
        fitted.put(cases, steadier := _fit(fitter.steadied, cases, widths))
        again = ~_is_useful(steadier) & (widths < widest)
        cases, widths = cases[again], 2 * widths[again]


class _Search:
    """Goes narrower while the surrogate disagrees, and wider while it has nothing to say."""

    def __init__(self, fitter: Fitter, widths: Floats, rungs: Ints) -> None:
        self.fitter, self.widths = fitter, widths
        self.widest, self.narrowest = rungs.copy(), rungs.copy()  # tried so far
        self.best = _fit(fitter, fitter.cases, widths[rungs])
        self.at_floor = ~_is_useful(self.best)

    def step(self, tolerances: Floats) -> bool:
        """Try one more rung for each case that needs it. False if none does."""
        fitter = self.fitter
        gaps, was_useful = fitter.gaps(self.best, fitter.cases), _is_useful(self.best)
        wider = ~was_useful & (self.widest > 0)
        narrower = was_useful & (gaps > tolerances) & ~self.at_floor & (self.narrowest < RUNGS - 1)
        cases = np.flatnonzero(wider | narrower)
        if not len(cases):
            return False
        self.widest -= wider
        self.narrowest += narrower
        fitted = _fit(fitter, cases, self.widths[np.where(wider, self.widest, self.narrowest)[cases]])
        self.at_floor[cases] |= ~_is_useful(fitted)
        is_closer = _is_useful(fitted) & (fitter.gaps(fitted, cases) < gaps[cases])
        is_better = np.flatnonzero(wider[cases] | is_closer)
        self.best.put(cases[is_better], fitted.take(is_better))
        return True


def _fit(fitter: Fitter, cases: Ints, widths: Floats) -> Surrogates:
    by_width = [fitter.fit(cases[widths == width], width) for width in np.unique(widths)]
    return Surrogates.joined(by_width).take(widths.argsort(kind="stable").argsort())


def _is_useful(fitted: Surrogates) -> Bools:
    return fitted.has_effect & ~fitted.is_thin


def _pilot(fitter: Fitter, widths: Floats) -> tuple[Ints, Floats]:
    """The first rung that agrees or, failing that, the closest one on which the model is not yet flat."""
    cases, closest = fitter.cases, np.full(len(fitter.cases), np.inf)
    rungs = np.zeros(len(cases), np.intp)
    for rung, width in enumerate(widths):
        queries, places = np.unique(fitter.queries[cases], return_inverse=True)
        intercepts, spreads = _quick_fit(fitter.around.pilot(queries, width))
        intercepts, spreads = (array[places, fitter.targets[cases]] for array in (intercepts, spreads))
        if rung == 0:
            yardsticks = fitter.yardsticks(spreads)
        gaps = np.abs(intercepts - fitter.predictions[cases])
        varies = spreads > 1e-9 * yardsticks[cases]
        is_closer = varies & (gaps < closest[cases])
        rungs[cases[is_closer]], closest[cases[is_closer]] = rung, gaps[is_closer]
        cases = cases[varies & (gaps > AGREEMENT * yardsticks[cases])]
        if not len(cases):
            break
    return rungs, yardsticks


def _quick_fit(points: Points) -> tuple[Floats, Floats]:
    """The least-squares intercept and the spread of the predictions: two arrays (queries, targets)."""
    gram = points.terms @ points.terms.transpose(0, 2, 1)
    diagonal = np.einsum("qtt->qt", gram)
    diagonal += 1e-9 * diagonal + 1e-30  # a term that was never drawn gets no weight
    intercepts = np.linalg.solve(gram, points.terms @ points.predictions)[:, 0]
    return intercepts.astype(np.float64), points.predictions.std(axis=1)
