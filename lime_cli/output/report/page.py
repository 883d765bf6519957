"""Putting the report together within its size limit."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import jinja2
from markupsafe import Markup

from lime_cli import flags
from lime_cli.output.plots.canvas import Chart
from lime_cli.output.plots.gallery import Gallery
from lime_cli.output.report import overview
from lime_cli.output.report.grids import short
from lime_cli.output.report.query import Account
from lime_cli.output.text import number
from lime_cli.version import __version__

# The rest of the page has few rows and short cells, which keeps the whole under 5 MB.
_SECTION_BYTES = 4_400_000
_TABLE_BYTES = 40_000  # of one query, at a guess
_DRAWN_IN_HTML = (("text",), ("image",))


@dataclass(frozen=True)
class Fitted:
    """The first few of some like sections, and how many did not fit."""

    sections: list[Markup]
    left_out: int


def _size(sections: Iterable[Markup]) -> int:
    return sum(len(section.encode()) for section in sections)


def _fitting(sections: Iterable[Markup], count: int, room: float) -> Fitted:
    """Sections are made one at a time, so that little is drawn in vain."""
    kept = []
    for section in sections:
        if (room := room - _size([section])) < 0:
            break
        kept.append(section)
    return Fitted(kept, count - len(kept))


class Page:
    """An extract says nothing about any query but the gallery's own."""

    def __init__(self, gallery: Gallery, is_extract: bool = False) -> None:
        self._gallery, self._is_extract = gallery, is_extract
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.filters |= {"short": short, "number": number, "base64": _base64}
        self._parts: Any = self._templates.get_template("parts.html").module

    def html(self) -> str:
        gallery, room = self._gallery, _SECTION_BYTES
        batch = (
            Fitted([], 0) if self._is_extract else _fitting(self._batches(), len(gallery.of_batch), room / 8)
        )
        room -= _size(batch.sections)
        model = _fitting(self._inputs(), len(gallery.of_model), room / 2 if gallery.queries else room)
        room -= _size(model.sections)
        queries = _fitting(self._queries(room), len(gallery.of_cases), room)
        return self._templates.get_template("report.html").render(
            subject=overview.subject(gallery.run),
            verdict=None if self._is_extract else overview.verdict(gallery),
            record=gallery.run.record,
            batch=batch,
            model=model,
            queries=queries,
            cases=[shown.case for shown in gallery.of_cases[: len(queries.sections)]],
            roles=gallery.queries,
            absent=gallery.absent,
            version=__version__,
        )

    def _figures(self, charts: Iterable[Chart]) -> Iterator[Markup]:
        for chart in charts:
            svg = chart.files(["svg"])["svg"]
            yield self._parts.figure(svg, chart.description)

    def _target(self, target: str) -> str:
        """What a heading says about the target: nothing, if there is only one."""
        return target if len(self._gallery.run.record["targets"]) > 1 else ""

    def _batches(self) -> Iterator[Markup]:
        for target, charts in self._gallery.of_batch.items():
            grids = overview.batch_grids(self._gallery, target)
            yield self._parts.batch(self._target(target), self._figures(charts), grids)

    def _inputs(self) -> Iterator[Markup]:
        for item, charts in self._gallery.of_model:
            doubts = flags.sentences(item.summary["Flags"])
            yield self._parts.dependence(
                item.summary, self._target(item.target), doubts, self._figures(charts)
            )

    def _queries(self, room: float) -> Iterator[Markup]:
        """Curves get an even share of the room that is left, so the first queries crowd out no others."""
        gallery = self._gallery
        for place, shown in enumerate(gallery.of_cases):
            answers = list(
                self._figures(chart for chart in shown.answers if chart.name not in _DRAWN_IN_HTML)
            )
            checks = list(self._figures(shown.checks))
            share = room / (len(gallery.of_cases) - place) - _size([*answers, *checks]) - _TABLE_BYTES
            curves = _fitting(self._figures(shown.curves), len(shown.curves), share)
            case = shown.case
            account = Account(case, gallery.information, gallery.score(case.target))
            target, role = self._target(case.target), gallery.queries[case.query]
            section = self._parts.query(place + 1, account, target, role, answers, curves, checks)
            room -= _size([section])
            yield section


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
