"""Reading the reference data and the queries as the types that the model expects."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.analyses.portfolio.segments import Segments, segments_of
from lime_cli.data.dummies import Dummies
from lime_cli.data.inputs import Interval
from lime_cli.data.parsing.columns import Need
from lime_cli.data.profile import Profile, profile, row_weights
from lime_cli.data.queries import QueryFile, open_queries
from lime_cli.data.reference import read_reference
from lime_cli.errors import DataError, listing
from lime_cli.explainer.names import Names
from lime_cli.explainer.rules import fit_rules
from lime_cli.explainer.training import check_against_training
from lime_cli.rows import Floats, Objects
from lime_cli.spec.checks import size_faults
from lime_cli.spec.options import InputGroup

_NOTABLE_SHARE = 0.01


class Sources:
    """`dates` names the columns of text that are to be read as dates."""

    def __init__(self, names: Names, dates: frozenset[str] = frozenset()) -> None:
        self.names, self.spec = names, names.plan.spec
        self.needs = {name: Need("date") if name in dates else self._need(name) for name in self._columns()}
        apart = tuple(name for name in names.by if name not in self.needs and name != names.prediction)
        self.needs |= dict.fromkeys(apart, Need("level", lenient=True))
        self.notes: list[str] = []
        self.whole: set[str] = set()
        self.dates: set[str] = set()
        self.dtypes: dict[str, np.dtype[Any]] = {}
        self.frequencies = self.weights = np.empty(0)
        self.places = pd.RangeIndex(0)  # of the reference rows in their file
        frame = self._read_reference()
        self.queries = self._open_queries(frame)
        self.segments = Segments(names.by, apart, self._reference_segments(frame))
        frame = frame.drop(columns=[name for name in apart if name in frame])
        check_against_training(names, frame)
        self.profile = self._profile(frame)
        dtypes = {
            theirs: self.dtypes[ours] for theirs, ours in names.arguments.items() if ours in self.dtypes
        }
        self.model = replace(names.model, dtypes=dtypes)

    def _columns(self) -> list[str]:
        return list(
            dict.fromkeys(
                [*self.names.inputs, *filter(None, self.names.arguments.values()), *self.names.operands]
            )
        )

    def _known_levels(self, name: str) -> tuple[Any, ...] | None:
        levels = self.names.model.levels
        for position, (argument, ours) in enumerate(self.names.arguments.items()):
            if ours == name:
                return levels.get(argument, levels.get(position))
        return None

    def _need(self, name: str) -> Need:
        group, known = self.names.inputs.get(name), self._known_levels(name)
        level = group and ("nominal" if group.one_hot else group.level)
        if name in self.names.operands or name in self.names.derived:
            if level not in (None, "interval") or known is not None:
                key = "derived" if self.names.derived else "constraints"
                raise self.names.plan.refuse(key, f"{name} has levels, and a formula takes only amounts")
            return Need("number")
        if level in ("text", "image") or (name == self.names.id and not group and known is None):
            return Need("text")
        if group and (
            level == "interval" or group.integer or group.special or (group.min, group.max) != (None, None)
        ):
            if known is not None and not (group.integer and all(isinstance(v, int | float) for v in known)):
                message = (
                    f"the model takes {name} as levels, so it cannot be an interval input; set level: nominal"
                )
                raise self.names.plan.refuse(f"input.{self.spec.input.index(group)}", message)
            return Need("number")
        if level in ("nominal", "ordinal") or known is not None:
            return Need("level", known or ())
        model = self.names.model
        may_be_ignored = model.is_function or name in map(self.names.arguments.get, model.unused)
        later = {self.names.arguments.get(str(key), key): found for key, found in model.later_levels.items()}
        return Need(lenient=may_be_ignored and not group, likely=later.get(name, ()))

    def _read_reference(self) -> pd.DataFrame:
        if (header := self.names.reference) is None:
            return pd.DataFrame()
        ours = {header.spellings[name]: name for name in self.needs if name in header.spellings}
        counts = dict.fromkeys(filter(None, (self.names.freq, self.names.weight)), Need("number"))
        read = read_reference(
            header.source, {**{theirs: self.needs[n] for theirs, n in ours.items()}, **counts}
        )
        self.needs.update({name: read.needs[theirs] for theirs, name in ours.items()})
        self.whole.update(ours[theirs] for theirs in read.whole if theirs in ours)
        self.dates.update(ours[theirs] for theirs in read.dates)
        self.dtypes.update(
            {name: read.dtypes[theirs] for theirs, name in ours.items() if theirs in read.dtypes}
        )
        self.notes += read.notes
        self.places = read.places
        numbered = read.frame.set_axis(read.places)
        self.frequencies = row_weights(numbered, self.names.freq, "freq")
        self.weights = self.frequencies * row_weights(numbered, self.names.weight, "weight")
        if not self.weights.any():
            raise DataError("No reference row has a positive freq and weight; check those columns")
        return read.frame[list(ours)].rename(columns=ours)

    def _open_queries(self, reference: pd.DataFrame) -> QueryFile | None:
        self.needs |= {self.names.prediction: Need("number")} if self.names.prediction else {}
        if self.names.source is None or self.names.data is None:
            return None
        needs = {name: need for name, need in self.needs.items() if name in self.names.data.spellings}
        ours = {self.names.data.spellings[name]: name for name in needs}
        queries = open_queries(
            self.names.source, {theirs: needs[n] for theirs, n in ours.items()}, list(needs)
        )
        only_here = {theirs: name for theirs, name in ours.items() if name not in reference}
        self.whole.update(only_here[theirs] for theirs in queries.whole if theirs in only_here)
        self.dtypes.update({only_here[n]: dtype for n, dtype in queries.dtypes.items() if n in only_here})
        self.dates.update(ours[theirs] for theirs in queries.dates)
        self.notes += [note for note in queries.notes if note not in self.notes]
        return queries

    def _reference_segments(self, frame: pd.DataFrame) -> Objects | None:
        if not (self.names.by and set(frame).issuperset(self.names.by)):
            return None
        places, names = segments_of({name: frame[name].to_numpy() for name in self.names.by})
        return np.asarray(np.array(names, dtype=object)[places[self.weights > 0]])

    def _profile(self, frame: pd.DataFrame) -> Profile:
        groups = {group.one_hot or name: group for name, group in self.names.inputs.items()}
        dummies = tuple(self._collapse(name, group, frame) for name, group in groups.items() if group.one_hot)
        counted = self.weights > 0
        frame = frame.set_axis(self.places).take(np.flatnonzero(counted))
        frequencies, weights = self.frequencies[counted], self.weights[counted]
        inputs = [profile(frame[n], groups[n], frequencies, weights) for n in self._table_inputs(groups)]
        intervals = [item for item in inputs if isinstance(item, Interval)]
        mean_weights = weights if self.spec.impute == "weightedMean" else frequencies
        imputed = intervals if self.spec.impute != "none" else []
        rules = fit_rules(self.names, frame, inputs)
        frame = frame.drop(columns=[name for name in self.names.derived if name in frame])
        unread = {name for name, need in self.needs.items() if need.lenient or name == self.names.id}
        optional = unread.difference(self.names.by) if self.names.model.is_function else set()
        return Profile(
            arguments=self.names.arguments,
            needs=self.needs,
            optional=frozenset(optional.union(self.names.derived)),
            rules=rules,
            twins=self.names.twins,
            groups=groups,
            dummies=dummies,
            whole=frozenset(self.whole | {item.name for item in intervals if item.integer}),
            prediction=self.names.prediction,
            inputs=tuple(inputs),
            foreign_levels={name: found for name in frame if (found := self._foreign_levels(frame[name]))},
            fills={item.name: _mean(item, frame[item.name].to_numpy(), mean_weights) for item in imputed},
            reference=_without_infinities(frame),
            frequencies=frequencies,
            weights=weights,
        )

    def _foreign_levels(self, column: pd.Series) -> frozenset[Any]:
        """A model scores a level that it does not know without complaint, and as if it were any other."""
        known = [level for level in self._known_levels(column.name) or () if not pd.isna(level)]
        if not known or column.dtype != object:
            return frozenset()
        present = column.dropna()
        foreign = present[~present.isin(known)]
        if len(present) and len(foreign) == len(present):
            raise DataError(
                f"No reference value of {column.name} is a level that the model was trained on "
                f"({listing(known, 5)}); code the column as it was coded in training"
            )
        if (share := len(foreign) / len(column)) >= _NOTABLE_SHARE:
            self.notes.append(
                f"{share:.0%} of the reference rows have a {column.name} new to the model. "
                "Check its spelling there, or leave them out with referenceData.where."
            )
        return frozenset(foreign)

    def _collapse(self, name: str, group: InputGroup, frame: pd.DataFrame) -> Dummies:
        """Replace a group's dummy columns in `frame` by the one input that they store."""
        dummies = Dummies(name, tuple(column for column, its in self.names.inputs.items() if its is group))
        if name in self.needs:
            raise self.names.plan.refuse("input", f"oneHot: {name} is the name of a column; choose another")
        levels, is_illegal = dummies.collapse(frame)
        if is_illegal.any():
            raise DataError(f"Reference row {self.places[is_illegal.argmax()] + 1}: {dummies.rule}")
        values = frame[dummies.columns[0]].dropna()
        frame[name] = pd.Series(levels, dtype=object)
        for column in dummies.columns:
            del frame[column]
        return replace(dummies, kind=type(values.iloc[0]) if len(values) else int)

    def _table_inputs(self, groups: dict[str, InputGroup]) -> list[str]:
        """In the model's order if it has one, so that neither reordering nor renaming changes the draws."""
        if self.spec.kind != "table":
            return []
        for key, message in size_faults(self.spec, len(groups)):
            raise self.names.plan.refuse(key, message)
        taken = [] if self.names.model.is_function else list(self.names.arguments.values())
        places = {name: place for place, name in enumerate(taken)}
        return sorted(groups, key=lambda name: (places.get(name, len(places)), name.casefold(), name))


def _mean(interval: Interval, values: Floats, weights: Floats) -> float:
    is_present = np.isfinite(interval.amounts(values))
    return float(
        interval.legal(np.average(values[is_present], weights=weights[is_present], keepdims=True))[0]
    )


def _without_infinities(frame: pd.DataFrame) -> pd.DataFrame:
    for name in frame.select_dtypes(float):
        if (is_infinite := np.isinf(frame[name].to_numpy())).any():
            frame.loc[is_infinite, name] = np.nan
    return frame
