"""What a gate found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

MIN_ROWS, LIKE_REFERENCE = "minRows", "likeReference"


@dataclass(frozen=True)
class Verdict:
    gate: str
    limit: float
    passed: bool
    failing: int  # queries or rows, out of `total`
    total: int
    finding: str  # a sentence that names no query
    worst: Sequence[str] = ()  # ids, with their values
    heading: str = "The first"  # of those

    @property
    def is_broken_export(self) -> bool:
        """Whether the run is so plainly wrong that it must not replace an earlier one."""
        return not self.passed and self.gate in (MIN_ROWS, LIKE_REFERENCE)

    def __str__(self) -> str:
        return f"{self.gate}: {self.finding}" + (
            f" {self.heading}: {', '.join(self.worst)}." if self.worst else ""
        )


def verdicts_entry(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    """For run.json and `--json`. It leaves out the ids of the worst queries, which may identify people."""
    fields = ("gate", "limit", "passed", "failing", "total", "finding")
    return {
        "passed": all(verdict.passed for verdict in verdicts),
        "verdicts": [{name: getattr(verdict, name) for name in fields} for verdict in verdicts],
    }
