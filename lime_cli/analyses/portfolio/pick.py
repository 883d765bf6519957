"""The submodular pick of the LIME paper: a few queries whose explanations together show the most.

An effect is an input in one direction. Queries that show the same effects cover the same, so only
the one whose surrogate fits best is kept, and memory does not grow with the batch.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from lime_cli.rows import Floats

_PICKS = 10
_CANDIDATES = 5000

Effects = frozenset[int]


class Pick:
    def __init__(self) -> None:
        self._best: dict[Effects, tuple[float, str]] = {}

    def offer(self, query: str, effects: Effects, fit: float) -> None:
        fit = -math.inf if math.isnan(fit) else fit
        if effects not in self._best or fit > self._best[effects][0]:
            self._best[effects] = fit, query

    def prune(self, importance: Callable[[], Floats]) -> None:
        """Of too many candidates, keep first those that show a new effect, then those that cover most."""
        if len(self._best) <= 2 * _CANDIDATES:
            return
        weights = importance().tolist()
        ranked = sorted(self._best, key=lambda effects: -math.fsum(weights[effect] for effect in effects))
        first_to_show = set({effect: effects for effects in reversed(ranked) for effect in effects}.values())
        kept = sorted(ranked, key=lambda effects: effects not in first_to_show)[:_CANDIDATES]
        self._best = {effects: self._best[effects] for effects in kept}

    def choose(self, importance: Floats) -> Iterator[tuple[str, float, list[int]]]:
        """Greedily: each query, the share of the shown effects' importance so far, and what it adds."""
        weights = importance.tolist()

        def worth(effects: Effects) -> float:
            return math.fsum(weights[effect] for effect in effects)

        everything: Effects = frozenset().union(*self._best)
        covered: Effects = frozenset()
        for _ in range(_PICKS):
            if covered == everything:
                return
            best = max(self._best, key=lambda effects: (worth(effects - covered), self._best[effects][0]))
            added = sorted(best - covered, key=lambda effect: (-weights[effect], effect))
            covered |= best
            yield self._best[best][1], worth(covered) / worth(everything), added
