"""Matching the names in the spec, the model, the queries and the reference data."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property

from lime_cli.data.reference import column_names
from lime_cli.data.sources.readers import open_table
from lime_cli.errors import DataError, ModelError, Problem, listing
from lime_cli.models.base import Model
from lime_cli.spec.base import matches
from lime_cli.spec.formulas import Formula, parse
from lime_cli.spec.options import InputGroup
from lime_cli.spec.plan import RunPlan
from lime_cli.spec.sources import QuerySource, Source


@dataclass
class Header:
    """One file's columns, and those that the run has asked for."""

    source: Source
    # From the name that the run uses to this file's spelling.
    spellings: dict[str, str] = field(default_factory=dict)
    # In lower case, the names that stand for two columns somewhere, like rate and RATE.
    twins: frozenset[str] = frozenset()

    @cached_property
    def names(self) -> list[str]:
        return column_names(self.source)

    def find(self, name: str) -> str | None:
        found = matches(name.strip(), self.names)
        if len(found) > 1:
            raise DataError(
                f"{name} could be any of {listing(found)} in {self.source.title}; spell it exactly"
            )
        return _one_meant(name, found, self.twins)

    def lacks(self, name: str) -> str:
        others = [
            known for known in self.names if name.casefold() not in self.twins or not matches(name, [known])
        ]
        return open_table(self.source).lacks(name, others)


def _one_meant(name: str, known: Iterable[str], twins: frozenset[str]) -> str | None:
    found = next(iter(matches(name.strip(), known)), None)
    return None if name.strip().casefold() in twins and found != name.strip() else found


def _twins(*lists: Iterable[str]) -> frozenset[str]:
    counts = (Counter(name.casefold() for name in set(names)) for names in lists)
    return frozenset(name for count in counts for name in count if count[name] > 1)


class Names:
    """Every column that the run uses, spelled as the model, the reference or else the spec spells it.

    The queries' spelling comes last, since it may change from night to night.
    """

    def __init__(self, plan: RunPlan, model: Model, source: QuerySource | None) -> None:
        """`source` holds queries, if any are known yet."""
        self.plan, self.source, spec = plan, source, plan.spec
        self.data = Header(source) if source else None
        self.reference = Header(spec.reference_data) if spec.reference_data else None
        self.headers = [header for header in (self.data, self.reference) if header]
        self.model = model.respell(name for header in reversed(self.headers) for name in header.names)
        self._taken = self.model.columns or tuple(spec.model.columns)  # empty if nothing names them
        self._listed = [name for group in spec.input for name in group.variables]
        taken = [name.strip() for name in self._taken]
        self.twins = _twins(taken, *(header.names for header in self.headers))
        for header in self.headers:
            header.twins = self.twins
        self._preferred = (taken, self.reference.names if self.reference else [], self._listed)
        self._problems: dict[str, Problem] = {}  # one for each column
        options = source or spec.data
        self.id = self._special(self.data, "data.id", options.id if options else None)
        self.prediction = self._special(self.data, "data.prediction", options.prediction if options else None)
        self.freq = self._special(self.reference, "freq", spec.freq)
        self.weight = self._special(self.reference, "weight", spec.weight)
        # By our name for each derived column, its key and its formula.
        self.derived = {
            self._use(name, [], f"derived.{name}"): (f"derived.{name}", parse(text))
            for name, text in spec.derived.items()
        }
        self.operands: list[str] = []  # the columns that formulas read, other than derived ones
        for place, (name, (key, formula)) in enumerate(self.derived.items()):
            self.derived[name] = key, self._resolved(formula, key, list(self.derived)[:place])
        self.constraints = [
            self._resolved(parse(text, is_comparison=True), f"constraints.{place}", list(self.derived))
            for place, text in enumerate(spec.constraints)
        ]
        # The column of each input, dummies included, with the group that it was listed in.
        self.inputs = self._listed_inputs() if spec.input else self._default_inputs()
        # From the model's name for a column to ours; to None for one that it never reads and the data lacks.
        self.arguments = self._arguments()
        queries = [*filter(None, [self.data])]
        self.by = tuple(dict.fromkeys(self._use(n, queries, f"by.{at}") for at, n in enumerate(spec.by)))
        if self._problems:
            raise DataError(listing(self._problems.values(), 8, "\n"))

    def spellings(self) -> Iterator[Names]:
        """These names or, for a function, each spelling that it may know its columns by."""
        if not self.model.is_function:
            yield self
            return
        options = (
            tuple(next(iter(matches(name, known)), name) for name in self.arguments)
            for known in (*(header.names for header in reversed(self.headers)), self._listed)
        )
        for theirs in dict.fromkeys(options):
            if len(set(theirs)) == len(theirs):
                spelled = copy(self)
                spelled.arguments = dict(zip(theirs, self.arguments.values(), strict=True))
                yield spelled

    def _special(self, header: Header | None, key: str, name: str | None) -> str | None:
        if header is None or name is None:
            return name and self._use(name, [], key)
        if (found := header.find(name)) is None:
            self._problems[key] = self.plan.problem(key, header.lacks(name))
        return self._use(found, [], key) if found and header is self.data else found

    def _use(self, name: str, required: list[Header], key: str, why: str = "") -> str:
        found = [(header, header.find(name)) for header in self.headers]
        ours = next(filter(None, (_one_meant(name, known, self.twins) for known in self._preferred)), name)
        lacking = [
            header for header, spelling in found if not spelling and any(header is h for h in required)
        ]
        if lacking:
            problem = self.plan.problem(key, why + lacking[0].lacks(name))
            self._problems.setdefault(name.casefold(), problem)
        for header, spelling in found:
            if spelling:
                header.spellings[ours] = spelling
        return ours

    def _resolved(self, formula: Formula, key: str, computed: list[str]) -> Formula:
        """With our names for its columns."""
        names = []
        for written in formula.names:
            if (name := next(iter(matches(written, self.derived)), None)) is None:
                self.operands.append(name := self._use(written, self.headers, key))
            elif name not in computed:
                raise self.plan.refuse(key, f"{written} is used before it is derived; put its formula first")
            names.append(name)
        return replace(formula, names=tuple(names))

    def _listed_inputs(self) -> dict[str, InputGroup]:
        pairs = [
            (self._use(name, self.headers, f"input.{position}.variables.{place}"), group)
            for position, group in enumerate(self.plan.spec.input)
            for place, name in enumerate(group.variables)
        ]
        names = [name for name, _ in pairs] + [
            group.one_hot for group in self.plan.spec.input if group.one_hot
        ]
        for name, count in Counter(names).items():
            if name in self.derived:
                raise self.plan.refuse(
                    "input", f"{name} is derived, so its effect goes to its sources; list those instead"
                )
            if count > 1:
                raise self.plan.refuse("input", f"{name} is listed twice in input; keep one")
        return dict(pairs)

    def _default_inputs(self) -> dict[str, InputGroup]:
        if self._taken:
            names = [name for name in self._taken if name not in self.model.unused]
        elif (self.model.width or 0) > 1:
            raise self.plan.refuse(
                "model",
                f"the model takes {self.model.width} columns by position and has no names for them; "
                "list them in training order in model.columns. `lime-cli init` proposes an order",
            )
        else:
            special = {name.casefold() for name in (self.id, self.prediction, self.freq, self.weight) if name}
            shared = (name for name in self.headers[-1].names if self.headers[0].find(name))
            names = [name for name in shared if name.casefold() not in special]
        if not names:
            raise DataError("The queries and the reference data have no column in common; check both files")
        why = "the model needs a column, but "
        used = [
            self._use(name, self.headers, "model", why) for name in names if not matches(name, self.derived)
        ]
        used += [
            name for _, formula in self.derived.values() for name in formula.names if name in self.operands
        ]
        return {name: InputGroup(variables=[name]) for name in used}

    def _arguments(self) -> dict[str, str | None]:
        model = self.model
        scored = self.headers if self.plan.spec.examines_model else [*filter(None, [self.data])]
        if self._taken:
            return {
                name: None
                if name in model.unused
                and not (self.data and all(header.find(name) for header in self.headers))
                else self._use(
                    name,
                    [] if matches(name, self.derived) else scored,
                    "model",
                    "the model needs a column, but ",
                )
                for name in self._taken
            }
        if model.is_function:
            given = self.headers[0].names if self.headers else []
            names = [*given, *(name for name in self.derived if not matches(name, given))]
            return {name: self._use(name, [], "model") for name in names}
        if self.derived:
            raise self.plan.refuse(
                "derived", "the model has no column names, so list them in order in model.columns"
            )
        if model.width != len(self.inputs):
            raise ModelError(
                f"The model takes {model.width} columns by position, but gets {len(self.inputs)} inputs. "
                "List in model.columns exactly the columns that it was trained on, in that order"
            )
        return {name: name for name in self.inputs}
