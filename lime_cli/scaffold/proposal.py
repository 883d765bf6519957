"""The keys of the proposed spec, each with a comment on how it was chosen."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from lime_cli.data.reference import column_names, read_reference
from lime_cli.data.relations import find_relations
from lime_cli.errors import DataError, ModelError, listing
from lime_cli.explainer.explainer import Explainer
from lime_cli.models.loading.stored import read_model
from lime_cli.models.scorer import find_outputs
from lime_cli.rows import Rows
from lime_cli.scaffold.columns import in_likeliest_order, is_prose, needs_of, spellings, unnamed_columns
from lime_cli.scaffold.groups import input_groups, special_codes
from lime_cli.scaffold.ids import find_id
from lime_cli.spec.base import matches
from lime_cli.spec.plan import RunPlan, make_plan
from lime_cli.spec.sources import QuerySource
from lime_cli.spec.writer import Entry, to_yaml

_HEADING = """Proposed by `lime-cli init`. Save it as spec.yaml and run: lime-cli run spec.yaml --out results
Its paths are absolute, so it runs wherever it is saved. A relative path starts from the spec's folder."""
_FILES = ("model", "data", "referenceData")
_REFERENCE_KEY = re.compile(r"^referenceData(?=[.=])", re.IGNORECASE)
_TRIAL_ROWS = 3
_MOST_TARGETS = 5
_EVENTS = ("bad", "default", "fraud", "churn")  # classes of interest that do not sort last


def propose_spec(files: Mapping[str, Any], overrides: Sequence[str] = ()) -> str:
    """The text of a commented spec, which has been tried on the model.

    `files` holds `model`, `referenceData` and maybe `data`. A key in `overrides` is written as it was set.
    """
    plan = _given(files, overrides)
    try:
        proposal = _Proposal(plan)
        entries = _with_stated(proposal.entries(), plan.resolved())
        proposed = {entry.key: entry.value for entry in entries if entry.active}
        Explainer.for_run(make_plan(proposed, ["model.fastPath=false"]))  # nothing is explained here
    except DataError as error:
        if "`" not in str(error):  # it names no key
            raise
        raise DataError(
            f"{error}\nTo init, give a key as --set referenceData.KEY=VALUE or data.KEY=VALUE"
        ) from error
    return to_yaml(entries, _HEADING)


def _given(files: Mapping[str, Any], overrides: Sequence[str]) -> RunPlan:
    """Without `data`, the queries come from the reference file, so they are read with its options."""
    if files.get("data"):
        return make_plan(files, overrides)
    alike = [_REFERENCE_KEY.sub("data", override) for override in overrides if _REFERENCE_KEY.match(override)]
    return make_plan({**files, "data": files["referenceData"]}, [*alike, *overrides])


def _with_stated(proposed: Iterable[Entry], stated: Mapping[str, Any]) -> list[Entry]:
    entries = {entry.key: entry for entry in proposed}
    entries.update({key: Entry(key, value) for key, value in stated.items() if key not in _FILES})
    return list(entries.values())


class _Proposal:
    def __init__(self, plan: RunPlan) -> None:
        assert plan.spec.data and plan.spec.reference_data
        source, self.queries = plan.spec.reference_data, plan.spec.data
        self.stated, self.has_queries = plan.resolved(), self.queries.path != source.path
        model = read_model(plan.spec.model).load()
        header, self.query_header = column_names(source), column_names(self.queries)
        self.model = model.respell(header)
        named = spellings(self.model.used_columns or plan.spec.model.columns, source)
        self.id, self.id_fault = (self.queries.id, "") if self.queries.id else find_id(self.queries, named)
        names = named or in_likeliest_order(
            self.model, source, unnamed_columns(self.model, source, self._shared(header))
        )
        self.needs = needs_of(self.model, names)
        self.reference = read_reference(source, self.needs)
        self.frame = self.reference.frame
        self.is_text = len(names) == 1 and not self.model.levels and is_prose(self.frame[names[0]])

    def _shared(self, header: list[str]) -> list[str]:
        """The columns of both files but the id, which the reference tells better than a few queries."""
        key = self.queries.id or find_id(QuerySource.model_validate(self.stated["referenceData"]), ())[0]
        return [
            name for name in header if not matches(name, [key or ""]) and matches(name, self.query_header)
        ]

    def entries(self) -> Iterator[Entry]:
        yield Entry("model", self._file("model"), f"The model: {self.model.description}.")
        yield self._data()
        if not self.is_text:
            comment = "Gives each input its spread and its level frequencies."
            yield Entry("referenceData", self._file("referenceData"), comment)
        yield self._target()
        if self.is_text:
            yield Entry("input", [{"variables": list(self.frame), "level": "text"}], "Words are explained.")
            return
        codes = special_codes(self.frame, [name for name, need in self.needs.items() if need.known])
        is_named = self.model.width is None or "columns" in self.stated["model"]
        derived = {c.name: c.formula.text for c in find_relations(self.frame, codes)} if is_named else {}
        yield self._inputs(codes, list(derived))
        if derived:
            yield Entry("derived", derived, "These hold in every reference row, so they are recomputed.")
        yield Entry("reasons", {"count": 4}, "The inputs that push each score up most.", active=False)
        yield Entry("maxEffects", 5, "Keep only the inputs that matter most.", active=False)

    def _file(self, key: str) -> Any:
        section = self.stated[key]
        return section["path"] if section.keys() == {"path"} else section

    def _data(self) -> Entry:
        value = dict(self.stated["data"])
        comment = "The rows to explain. " + ("" if self.id else "Set `id` to a column that names them. ")
        if self.id_fault:
            comment += f"\nOne was passed over: {self.id_fault}."
        if self.id:
            value["id"] = self.id
        if not (self.has_queries or self.queries.rows or self.queries.where):
            value["rows"] = sorted(int(row) + 1 for row in self._fullest_rows().index)
            comment += "\nThese are a few rows of the reference data; remove `rows` to explain them all."
        return Entry("data", value, comment)

    def _fullest_rows(self) -> pd.DataFrame:
        gaps = (self.frame.isna() | self.frame.isin([float("inf"), float("-inf")])).sum(axis=1)
        return self.frame.loc[gaps.nsmallest(_TRIAL_ROWS).index]

    def _target(self) -> Entry:
        outputs = self.model.outputs
        with suppress(ModelError):  # the trial of the whole spec reports it better
            outputs = find_outputs(self.model, Rows.from_frame(self._fullest_rows())).outputs
        if len(outputs) < 2:
            return Entry("predictedTarget", "Prediction", "A label for the model's one output.")
        chosen: list[str] | str = list(outputs[:_MOST_TARGETS])
        if len(outputs) == 2 and (self.model.is_classifier or hasattr(self.model.estimator, "predict_proba")):
            chosen = next((label for label in outputs if label.casefold() in _EVENTS), outputs[1])
        if self.model.is_outlier_detector:
            return Entry("predictedTarget", outputs[0], "-1 is how unusual a row is, and 1 how usual.")
        noun = "classes" if self.model.is_classifier else "outputs"
        return Entry("predictedTarget", chosen, f"One or more of the model's {noun}: {listing(outputs, 30)}.")

    def _inputs(self, codes: Mapping[str, list[float]], derived: list[str]) -> Entry:
        in_order = bool(self.model.width) and not (self.model.columns or "columns" in self.stated["model"])
        held = [] if in_order else [name for name in self.frame if self._cannot_vary(name)]
        nominal = [name for name, need in self.needs.items() if need.known]
        groups = input_groups(self.frame.drop(columns=[*held, *derived]), nominal, codes, in_order)
        lines = ["The inputs to explain. Numbers that stand for categories need `level: nominal`."]
        if codes:
            lines.append(
                "`special` lists codes that are no amounts. Give labels, as in {-9: No file}, or [] for none."
            )
        if held:
            lines.append(f"Left out, so that they keep the query's values: {listing(held)}.")
        if in_order:
            lines.append(
                "CHECK THE ORDER: the model names no columns, so it gets them as they are listed here."
            )
        is_needed = self.model.columns is None or held or codes or any("oneHot" in group for group in groups)
        return Entry("input", groups, "\n".join(lines), active=bool(is_needed))

    def _cannot_vary(self, name: str) -> bool:
        """Dates, documents and empty columns are neither numbers to shift nor levels to draw."""
        is_date = name in self.reference.dates or self.reference.needs[name].kind == "date"
        is_free = not self.needs[name].known and (is_date or is_prose(self.frame[name]))
        return is_free or bool(self.frame[name].isna().all())
