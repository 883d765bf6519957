"""The queries as the page's script takes them: one list, and their details in compressed blocks."""

from __future__ import annotations

import base64
import gzip
import io
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd
from PIL import Image
from pydantic_core import to_json

from lime_cli import tables
from lime_cli.output import shading
from lime_cli.output.plots import effects, parts
from lime_cli.output.plots.choice import read
from lime_cli.output.plots.effects import CASE, MOST_BARS, Form
from lime_cli.output.report.grids import grid, short
from lime_cli.output.report.page import data_url, picture
from lime_cli.output.report.roster import ADVERSE, Roster
from lime_cli.output.text import printable

_BLOCK = 200  # queries. Only the block of the query on the screen is unpacked, so any page opens quickly
_MOST_TERMS, _TERMS_IN_ALL = 60, 500_000
_MOST_LETTERS, _LETTERS_IN_ALL = 6000, 12_000_000
_SHOWN = (tables.FIDELITY, tables.REASONS, tables.REASON_GAPS, tables.SUGGESTIONS, tables.REJECTED)
_READ = (*_SHOWN, tables.ESTIMATES, tables.REASON_EFFECTS, tables.TEXTS, tables.IMAGES)


class Queries:
    def __init__(self, roster: Roster) -> None:
        self._roster, self._run, self._gallery, held = roster, roster.run, roster.gallery, roster.held
        self._rows = {table: read(self._run, table, held) for table in _READ}
        self._blocks = pd.Series(range(len(held)), held) // _BLOCK
        self._steps = effects.waterfalls(self._rows.__getitem__, self._run, self._gallery.form)
        sums = self._steps.groupby([*CASE, "AreReasons"], as_index=False)["Effect"].sum()
        cases = roster.cases[roster.cases["QueryID"].isin(held)].merge(sums, "left", CASE)
        cases["Form"] = cases["AreReasons"].eq(True).astype(int)
        ends = cases["ModelPrediction"].where(cases["Form"] == 1, cases[self._gallery.form.end])
        self._steps = self._steps.drop(columns="AreReasons")
        self._cases = cases.assign(Start=ends - cases["Effect"]).drop(columns=["AreReasons", "Effect"])

    def index(self) -> dict[str, Any]:
        """The list of queries, and what their views have in common."""
        record, rows = self._run.record, self._list()
        wording = (record["spec"].get("reasons") or {}).get("text", {})
        return {
            "list": grid(
                "Queries", rows, len(rows), choices=() if self._roster.is_extract else self._roster.groups
            ),
            "blocks": self._blocks[rows["QueryID"]].tolist(),
            "forms": [vars(self._gallery.form), vars(Form.of_reasons(self._run))],
            "scores": {short(target): short(self._gallery.score(target)) for target in record["targets"]},
            "contributions": self._run.contributions,
            "cutoff": self._roster.cutoff,
            "rule": self._roster.rule,
            "wording": {short(name): short(said.get("text") or "") for name, said in wording.items()},
        }

    def _list(self) -> pd.DataFrame:
        marks = defaultdict(list)
        for name, ids in self._roster.groups.items():
            for query in ids if name != ADVERSE else ():  # which has a column of its own
                marks[query].append(name)
        if self._run.has(tables.REASONS.name):
            leads = self._rows[tables.REASONS][[*CASE, "Text"]].rename(columns={"Text": "FirstReason"})
        else:
            leads = self._steps[[*CASE, "Label"]].rename(columns={"Label": "LargestEffect"})
        cases = self._cases[[*CASE, "ModelPrediction", "Decision", "RSquare"]]
        cases = cases.merge(leads.drop_duplicates(CASE), "left", CASE)
        rows = pd.DataFrame({"QueryID": self._roster.held}).merge(cases, "left", "QueryID")
        rows["Remarks"] = ["; ".join(marks[query]) for query in rows["QueryID"]]
        return rows if len(self._run.record["targets"]) > 1 else rows.drop(columns="Target")

    def blocks(self) -> Iterator[str]:
        frames = {table.name: self._rows[table] for table in _SHOWN} | {"remarks": self._roster.remarks}
        frames |= {"cases": self._cases, "steps": self._steps, tables.ESTIMATES.name: self._leading_terms()}
        blocks: dict[int, dict[str, Any]] = defaultdict(lambda: {"tables": {}, "pictures": []})
        for name, frame in frames.items():
            for block, rows in frame.groupby(frame["QueryID"].map(self._blocks)):
                blocks[int(block)]["tables"][name] = grid("", rows, len(rows))
        for query, target, content in self._pictures():
            owner = {"QueryID": printable(query), "Target": short(target)}
            blocks[self._blocks[query]]["pictures"].append(owner | content)
        for block in sorted(blocks):
            yield base64.b64encode(gzip.compress(to_json(blocks[block]), 5, mtime=0)).decode()

    def _leading_terms(self) -> pd.DataFrame:
        """Each case's intercept, and the terms that contribute most."""
        rows = self._rows[tables.ESTIMATES]
        sizes = rows["CenteredContribution"].abs().fillna(0).where(rows.duplicated(CASE), float("inf"))
        by_case = sizes.groupby([rows[name] for name in CASE])
        most = min(_MOST_TERMS, max(MOST_BARS, _TERMS_IN_ALL // max(1, len(self._cases))))
        return rows.assign(Terms=by_case.transform("size"))[by_case.rank("first", ascending=False) <= most]

    def _pictures(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        kind = self._run.record["kind"]
        items = dict(iter(self._rows[tables.TEXTS if kind == "text" else tables.IMAGES].groupby("QueryID")))
        letters = min(_MOST_LETTERS, _LETTERS_IN_ALL // max(1, len(items)))
        draw = partial(_words, letters=letters) if kind == "text" else _regions
        for (query, target), estimates in self._rows[tables.ESTIMATES].groupby(CASE) if items else ():
            yield query, target, draw(items[query], estimates)
        for case, (_, curves) in self._gallery.of_cases:
            yield from ((case.query, case.target, {"chart": picture(chart)}) for chart in curves)


def _words(text: pd.DataFrame, estimates: pd.DataFrame, letters: int) -> dict[str, Any]:
    """Pieces of the text, each with its sign and its shading."""
    pieces = parts.excerpt(text, estimates, letters)
    return {"words": [(_lines(piece), share > 0, parts.opacity(share)) for piece, share in pieces]}


def _lines(text: str) -> str:
    return "\n".join(map(printable, text.expandtabs(1).replace("\r", "").split("\n")))


def _regions(image: pd.DataFrame, estimates: pd.DataFrame) -> dict[str, Any]:
    """As a JPEG, which takes a fraction of the room."""
    outlined = Image.open(io.BytesIO(shading.outlined_image(image, estimates)))
    outlined.save(jpeg := io.BytesIO(), "JPEG", quality=88, subsampling=0)
    return {"image": {"src": data_url("jpeg", jpeg.getvalue()), "alt": "The leading regions, outlined"}}
