"""The statements of a PROC LIME step as spec keys, with a note on each thing that does not carry over."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from lime_cli.errors import did_you_mean
from lime_cli.spec import limits
from lime_cli.spec.sas.datasets import Catalog, Table
from lime_cli.spec.sas.statements import Option, ProgramError, Token, read_options

# The options of each statement that are spec keys of the same name.
_KEYS = {
    "proc": ("data", "referenceData", "sampleSize", "seed", "includeMissing", "nThreads"),
    "distance": ("exponentialKernel", "mixedDistanceWeight", "impute"),
    "explainer": ("minEffects", "maxEffects"),
}
_WARNINGS = {
    "exponentialKernel": "SAS's EXPONENTIALKERNEL may be on another scale. Here it is a width in reference "
    "standard deviations; without it, only a few inputs move at a time",
    "maxEffects": "SAS's MAXEFFECTS appears to count the intercept, and maxEffects does not. "
    "Lower it by 1 to select as many inputs",
}
_NOT_NEEDED = {
    "loglevel": "LOGLEVEL has no key; use --quiet for less output",
    "standardizeestimates": "STANDARDIZEESTIMATES has no key; Parameter Estimates always has both Estimate "
    "and StandardizedEstimate",
}
_LEVELS = {"interval": "interval", "int": "interval", "nominal": "nominal", "nom": "nominal"}
_IMPUTATIONS = {"none": "none", "mean": "mean", "weightedmean": "weightedMean"}
_NAMING = {"predictedtarget": "predictedTarget", "freq": "freq", "weight": "weight"}
_STATEMENTS = {"input", "distance", "explainer", "astoremodel", "code", *_NAMING}
_GLOBAL = re.compile(r"(title|footnote)\d*|options?|libname|filename|%put|%global|%local")


@dataclass(frozen=True)
class Note:
    message: str
    line: int
    key: str = ""  # the key above which it stands in the spec


@dataclass
class Translation:
    """A spec in the making, with the line that each key came from."""

    catalog: Catalog
    values: dict[str, Any] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    _exports: dict[str, str] = field(default_factory=dict)

    def read(self, statement: Sequence[Token]) -> None:
        first, rest = statement[0], statement[1:]
        if first.word in _KEYS:
            self._options(first, rest[1:] if first.word == "proc" else rest)
        elif first.word in _NAMING:
            names = _variables(rest, first)
            self.set(_NAMING[first.word], names[0] if len(names) == 1 else names, first.line)
        elif handler := self._handlers().get(first.word):
            handler(first, rest)
        elif first.text.startswith(("%", "&")) and not _GLOBAL.fullmatch(first.word):
            raise _unresolved(first)
        elif not _GLOBAL.fullmatch(first.word):
            hint = did_you_mean(first.text, [name.upper() for name in _STATEMENTS])
            self.notes.append(
                Note(f"the {_shown(first)} statement is left out: it has no key{hint}", first.line)
            )

    def set(self, key: str, value: Any, line: int) -> None:
        self.values[key], self.lines[key] = value, line

    def _handlers(self) -> dict[str, Callable[[Token, Sequence[Token]], None]]:
        return {"input": self._input, "astoremodel": self._store, "code": self._code, "ods": self._ods}

    def _options(self, statement: Token, tokens: Sequence[Token]) -> None:
        keys = {key.lower(): key for key in _KEYS[statement.word]}
        for option in read_options(tokens):
            key, line = keys.get(option.name.word), option.name.line
            if key is None:
                self._leave_out(option.name, [name.upper() for name in keys])
                continue
            self.set(key, self._value(key, option), line)
            if key in _WARNINGS:
                self.notes.append(Note(_WARNINGS[key], line, key))

    def _leave_out(self, name: Token, known: Sequence[str]) -> None:
        _check_resolved(name)
        if name.word in _STATEMENTS:
            raise ProgramError(f"a semicolon is missing before {_shown(name)}", name.line)
        unknown = f"the option {_shown(name)} is left out: it has no key{did_you_mean(name.text, known)}"
        self.notes.append(Note(_NOT_NEEDED.get(name.word, unknown), name.line))

    def _value(self, key: str, option: Option) -> Any:
        if key == "includeMissing":
            return option.value is None or _choice(option, {"true": True, "false": False})
        value = _required(option)
        if key in ("data", "referenceData"):
            return self._source(key, value, option.inside)
        return _choice(option, _IMPUTATIONS) if key == "impute" else _number(value, option.name)

    def _source(self, key: str, name: Token, options: Sequence[Token]) -> Any:
        table = self.catalog.find(name, options)
        if table is None or (table.rows and key == "referenceData"):  # a spec picks rows of data only
            label = f"{name.value} subset for {key}" if options else name.value
            table = Table(label, name.line)
        path = table.file or self._export(table, key)
        keys = {**dict(table.reading), **({"rows": list(table.rows)} if table.rows else {})}
        return {"path": path, **keys} if keys else path

    def _export(self, table: Table, key: str) -> str:
        """The file to which the user must export a table. Two libraries may hold tables of one name."""
        name = table.name.lower().removeprefix("work.")
        if name not in self._exports:
            short, full = (re.sub(r"\W+", "_", text) + ".csv" for text in (name.rpartition(".")[2], name))
            path = full if short in self._exports.values() else short
            path = self._exports[name] = f"prepared_{path}" if path in self.catalog.file_names else path
            note = f"export {table.name} to {path}, or change the path to its .sas7bdat file"
            note = f"{table.cause}, so {note}" if table.cause else note
            self.notes.append(Note(note, table.line, key))
        return self._exports[name]

    def _input(self, statement: Token, tokens: Sequence[Token]) -> None:
        slash = next((at for at, token in enumerate(tokens) if token.text == "/"), len(tokens))
        group: dict[str, Any] = {"variables": _variables(tokens[:slash], statement)}
        for option in read_options(tokens[slash + 1 :]):
            if option.name.word == "level":
                group["level"] = _choice(option, _LEVELS)
            else:
                self._leave_out(option.name, ["LEVEL"])
        groups = self.values.setdefault("input", [])
        self.lines[f"input.{len(groups)}"] = statement.line
        self.lines.setdefault("input", statement.line)
        groups.append(group)
        if sum(len(each["variables"]) for each in groups) > limits.TERMS:
            raise ProgramError(f"a spec may have at most {limits.TERMS:,} inputs; list fewer", statement.line)

    def _store(self, statement: Token, _: Sequence[Token]) -> None:
        self.set("model", "model.joblib", statement.line)
        message = "an analytic store cannot be loaded; set model to a model saved from Python or as ONNX"
        self.notes.append(Note(message, statement.line, "model"))

    def _code(self, statement: Token, _: Sequence[Token]) -> None:
        if "model" not in self.values:
            self.set("model", {"code": "score.py", "function": "score"}, statement.line)
        message = "SAS score code cannot be run; write it as a Python function (model.code, model.function)"
        self.notes.append(Note(message, statement.line, "model"))

    def _ods(self, statement: Token, tokens: Sequence[Token]) -> None:
        if tokens and tokens[0].word == "output" and any(token.text == "=" for token in tokens):
            self.set("output", {"dir": "results"}, statement.line)
            message = "ODS OUTPUT names do not carry over; each table has a fixed file name in output.dir"
            self.notes.append(Note(message, statement.line, "output"))


def _shown(token: Token) -> str:
    return "".join(c if c.isprintable() else "?" for c in token.text[:40].upper())


def _unresolved(token: Token) -> ProgramError:
    if token.text.startswith("%"):
        return ProgramError(
            f"{_shown(token)} needs SAS's macro processor; write the step without it", token.line
        )
    return ProgramError(
        f"{_shown(token)} has no known value; set it with a plain %LET above this step", token.line
    )


def _check_resolved(token: Token) -> None:
    if token.text.startswith("%") or ("&" in token.text and not token.is_quoted):
        raise _unresolved(token)


def _required(option: Option) -> Token:
    if option.value is None or not option.value.value.strip():
        raise ProgramError(f"{_shown(option.name)} needs a value after =", option.name.line)
    _check_resolved(option.value)
    return option.value


def _choice(option: Option, choices: dict[str, Any]) -> Any:
    value = _required(option)
    if value.value.lower() not in choices:
        allowed = " or ".join(dict.fromkeys(str(choice).upper() for choice in choices.values()))
        raise ProgramError(f"{_shown(option.name)} must be {allowed}, not {_shown(value)}", value.line)
    return choices[value.value.lower()]


def _number(value: Token, name: Token) -> int | float:
    if re.fullmatch(r"[-+]?[0-9]{1,30}", value.text):
        return int(value.text)
    try:
        number = float(value.text)
    except ValueError:
        raise ProgramError(f"{_shown(name)} must be a number, not {_shown(value)}", value.line) from None
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _variables(tokens: Sequence[Token], statement: Token) -> list[str]:
    """The names in a variable list, with a numbered range such as x1-x5 written out."""
    names: list[str] = []
    rest = iter(tokens)
    for token in rest:
        if token.text == "-" and names:
            names += _numbered(names[-1], next(rest, token))
        else:
            names.append(_name(token))
        if len(names) > limits.TERMS:
            raise ProgramError(f"a list may have at most {limits.TERMS:,} variables", token.line)
    if not names:
        raise ProgramError(f"{_shown(statement)} names no variable; add one", statement.line)
    return names


def _name(token: Token) -> str:
    _check_resolved(token)
    if token.word in ("--", ":", "_all_", "_numeric_", "_character_", "_char_"):
        raise ProgramError(
            f"a list with {_shown(token)} depends on the data; write the names out", token.line
        )
    if token.word == "predictedtarget" or not (token.is_quoted or token.text.isidentifier()):
        raise ProgramError(
            f"{_shown(token)} is no variable name; is a semicolon or a slash missing?", token.line
        )
    return token.value


def _numbered(first: str, last: Token) -> list[str]:
    """The names after `first`, up to `last`."""
    low, high = (re.fullmatch(r"(.*\D)(\d{1,9})", name) for name in (first, _name(last)))
    if not (low and high and low[1].lower() == high[1].lower()):
        raise ProgramError("a range needs one prefix and two numbers, as in x1-x5", last.line)
    start, stop = int(low[2]), int(high[2])
    step = 1 if stop >= start else -1
    numbers = range(start + step, stop + step, step)[: limits.TERMS + 1]
    return [f"{low[1]}{number:0{min(len(low[2]), len(high[2]))}d}" for number in numbers]
