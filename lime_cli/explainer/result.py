"""What `lime_cli.run` and `Explainer.explain` return."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import pandas as pd

from lime_cli.analyses.portfolio.gates import headline
from lime_cli.analyses.verdicts import Verdict
from lime_cli.tables import TABLES


class Conclusion(NamedTuple):
    """All that a result holds besides the tables of single queries."""

    tables: Mapping[str, pd.DataFrame]
    record: dict[str, Any]
    verdicts: Sequence[Verdict]


class Result(Mapping[str, pd.DataFrame]):
    """Tables by name. They are attributes too, as in `result.parameter_estimates`.

    Summaries and verdicts are worked out when first asked for, since a service seldom wants them.
    """

    def __init__(
        self, tables: Mapping[str, pd.DataFrame], conclude: Callable[[], Conclusion], held_back: bool = False
    ) -> None:
        self._ready, self._conclude = tables, conclude
        self.held_back = held_back  # the export was broken, so the output folder keeps its earlier run

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (self._ready, partial(Conclusion, *self._conclusion), self.held_back)

    @cached_property
    def _conclusion(self) -> Conclusion:
        return self._conclude()

    @cached_property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        found = {**self._ready, **self._conclusion.tables}
        return {name: found[name] for name in TABLES if name in found}

    @property
    def record(self) -> dict[str, Any]:
        """What run.json holds, or as much of it as there is without a run."""
        return self._conclusion.record

    @property
    def verdicts(self) -> Sequence[Verdict]:
        return self._conclusion.verdicts

    @property
    def notes(self) -> list[str]:
        return list(self.record["notes"])

    @property
    def passed(self) -> bool:
        """Whether no gate failed."""
        return all(verdict.passed for verdict in self.verdicts)

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self._ready[name] if name in self._ready else self.tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in TABLES or name not in self:
            raise AttributeError(f"this run has no table {name}")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        return f"<Result: {', '.join(self)}; {headline(self.record).lower()}>"
