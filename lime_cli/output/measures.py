"""What `compare` measures, and the option that limits each. The command reads this before NumPy is loaded."""

from __future__ import annotations

from typing import NamedTuple


class Measure(NamedTuple):
    option: str
    title: str
    needs: tuple[str, ...]  # of both runs
    is_share: bool = True


_EACH = ("queries", "contributions")
MEASURES = {
    "explanationChange": Measure("--threshold", "Mean explanation change", _EACH),
    "predictionChange": Measure(
        "--max-prediction-change", "Mean absolute prediction change", ("queries",), False
    ),
    "leadChanges": Measure("--max-lead-changes", "Share with another leading input", _EACH),
    "signChanges": Measure("--max-sign-changes", "Share with a changed sign", _EACH),
    "flips": Measure("--max-flips", "Share with another decision", ("queries", "decision")),
    "firstReasonChanges": Measure(
        "--max-first-reason-changes", "Share with another first reason", ("queries", "reasons")
    ),
    "reasonChanges": Measure(
        "--max-reason-changes", "Share with another set of reasons", ("queries", "reasons")
    ),
    "importanceChange": Measure(
        "--max-importance-change", "Share of importance that moved", ("contributions", "inputs")
    ),
    "scorePSI": Measure("--max-psi", "PSI of the score", ("rows",), False),
}
