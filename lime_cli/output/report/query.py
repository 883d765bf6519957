"""What the report says about one query and target, besides its charts."""

from __future__ import annotations

import io
from functools import cached_property

from PIL import Image

from lime_cli import flags, tables
from lime_cli.output.console import leading_terms, readable
from lime_cli.output.layout import heading
from lime_cli.output.plots import parts
from lime_cli.output.plots.case import Case
from lime_cli.output.report.grids import Grid, grid
from lime_cli.output.text import number, printable

_TEXT_LETTERS = 6000


class Account:
    def __init__(self, case: Case, information: dict[str, str], score: str) -> None:
        self.case, self._information, self.score = case, information, score

    @property
    def figures(self) -> dict[str, str]:
        names = ("ModelPrediction", "ExplainerPrediction", "RSquare", "ExplainerRMSE")
        return {heading(name): number(self.case.fidelity[name]) or "none" for name in names}

    @property
    def failures(self) -> list[str]:
        failed = self.case.rows(tables.GATE_FAILURES)[["Gate", "Value", "Limit"]].itertuples(index=False)
        return [
            f"Fails {gate}: {number(value) or 'missing'}, with a limit of {limit:g}."
            for gate, value, limit in failed
        ]

    @property
    def doubts(self) -> list[str]:
        cells = [self.case.fidelity["Flags"], *self.case.rows(tables.REASON_GAPS)["Flags"]]
        return [sentence for cell in cells for sentence in flags.sentences(cell)]

    @cached_property
    def gap(self) -> dict[str, object] | None:
        return next(iter(self.case.rows(tables.REASON_GAPS).to_dict("records")), None)

    @property
    def reasons(self) -> list[dict[str, object]]:
        return list(self.case.rows(tables.REASONS).to_dict("records"))

    @cached_property
    def suggestions(self) -> list[dict[str, object]]:
        return list(self.case.rows(tables.SUGGESTIONS).to_dict("records"))

    @cached_property
    def words(self) -> list[tuple[str, float, float]]:
        """Pieces of the text, each with its effect's share and its shading."""
        pieces = parts.excerpt(self.case, _TEXT_LETTERS) if self.case.kind == "text" else []
        return [(_with_line_breaks(text), share, parts.opacity(share)) for text, share in pieces]

    @cached_property
    def image(self) -> bytes:
        """As a JPEG, which takes a fraction of the room."""
        if self.case.kind != "image":
            return b""
        image, jpeg = Image.open(io.BytesIO(parts.outlined(self.case))), io.BytesIO()
        image.save(jpeg, "JPEG", quality=88, subsampling=0)
        return jpeg.getvalue()

    @property
    def information(self) -> dict[str, str]:
        return readable(self._information)

    @property
    def grids(self) -> list[Grid]:
        estimates, fidelity = (
            self.case.rows(table).drop(columns=["QueryID", "Target"])
            for table in (tables.ESTIMATES, tables.FIDELITY)
        )
        return [
            grid(tables.ESTIMATES.title, leading_terms(estimates), total=len(estimates)),
            grid(tables.FIDELITY.title, fidelity.drop(columns="Flags")),
        ]


def _with_line_breaks(text: str) -> str:
    return "\n".join(map(printable, text.expandtabs(1).replace("\r", "").split("\n")))
