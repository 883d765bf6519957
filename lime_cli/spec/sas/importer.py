"""From a whole SAS program to the spec for its PROC LIME step."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from lime_cli.errors import Problem, SpecError
from lime_cli.spec import limits
from lime_cli.spec.checks import conflicts
from lime_cli.spec.options import Spec
from lime_cli.spec.sas.datasets import Catalog
from lime_cli.spec.sas.macros import resolve
from lime_cli.spec.sas.procedure import Note, Translation
from lime_cli.spec.sas.statements import ProgramError, Token, split_statements
from lime_cli.spec.writer import Entry, to_yaml

_PROGRAM_BYTES = 2_000_000
_STEP_TOKENS = 20_000
_UNDECODED = "\N{REPLACEMENT CHARACTER}"
_FILES = ("data", "referenceData", "model")
Step = list[list[Token]]


@dataclass(frozen=True)
class Imported:
    spec: str  # YAML, with the notes as comments
    notes: tuple[Problem, ...]  # what does not carry over, in the order of the program


def import_program(path: Path) -> Imported:
    try:
        translation = _translate(resolve(split_statements(_read(path))))
        _complete(translation)
        _check(translation)
        notes = sorted(translation.notes, key=lambda note: note.line)
        spec = _write(translation, notes, path.name)
    except ProgramError as error:
        raise SpecError([Problem(error.message, str(path), error.line)]) from error
    return Imported(spec, tuple(Problem(note.message, str(path), note.line) for note in notes))


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_PROGRAM_BYTES + 1)
    except OSError as error:
        raise ProgramError(f"cannot read the program: {error.strerror}") from error
    if len(content) > _PROGRAM_BYTES:
        raise ProgramError(f"a program may have at most {_PROGRAM_BYTES:,} bytes; remove its in-stream data")
    if b"\0" in content:
        raise ProgramError("this is not a SAS program in UTF-8; save it as UTF-8 text")
    # Another encoding does no harm in a comment or a title. In a name, it is refused later.
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")


def _translate(statements: Iterable[list[Token]]) -> Translation:
    """The first PROC LIME step, with the data sets as the steps before it left them."""
    steps = _steps(statements)
    translation = Translation(Catalog())
    waiting: Step = []  # ODS OUTPUT may stand before the step that it is for
    for step in steps:
        if _is_lime(step):
            line = translation.lines["proc"] = step[0][0].line
            if sum(map(len, waiting + step)) > _STEP_TOKENS:
                raise ProgramError(
                    f"the step has more than {_STEP_TOKENS:,} words; is its RUN missing?", line
                )
            for statement in waiting + step:
                translation.read(statement)
            message = "only the first PROC LIME step is imported; put this one in a file of its own"
            translation.notes += [Note(message, later[0][0].line) for later in steps if _is_lime(later)]
            return translation
        for statement in step:
            translation.catalog.read_global(statement)
            translation.notes += _unfollowed(statement[0])
        if _starts_step(step[0]):
            translation.catalog.read_step(step)
            waiting = []
        elif step[0][0].word == "ods":
            waiting += step
    raise ProgramError(
        "the program runs no PROC LIME step; check the semicolon before it, and that its macro is called"
    )


def _unfollowed(first: Token) -> Iterator[Note]:
    if re.fullmatch(r"%(?!(put|global|local|end)$)\w{1,32}", first.word):
        remedy = "if it bears on the data, export the tables as they stand at PROC LIME and name those files"
        yield Note(f"{first.text.upper()} is not followed; {remedy}", first.line)


def _steps(statements: Iterable[list[Token]]) -> Iterator[Step]:
    """Each DATA or PROC step without its RUN, and each statement between steps on its own."""
    step: Step = []
    for statement in statements:
        ends = statement[0].word in ("run", "quit")
        if step and (ends or _starts_step(statement) or not _starts_step(step[0])):
            yield step
            step = []
        if not ends:
            step.append(statement)
    if step:
        yield step


def _starts_step(statement: Sequence[Token]) -> bool:
    return statement[0].word in ("proc", "data") and [token.text for token in statement[1:2]] != ["="]


def _is_lime(step: Step) -> bool:
    return [token.word for token in step[0][:2]] == ["proc", "lime"]


def _complete(translation: Translation) -> None:
    """Supply what a spec needs and SAS does not."""
    values, line = translation.values, translation.lines["proc"]
    for key in ("data", "referenceData"):
        if key not in values:
            raise ProgramError(f"PROC LIME has no {key.upper()}= option; add it", line)
    if "model" not in values:
        translation.set("model", "model.joblib", line)
        translation.notes.append(
            Note("the step names no model; set model to your model's file", line, "model")
        )
    if values.get("impute") == "weightedMean" and "weight" not in values:
        values["impute"] = "mean"
        message = "without a WEIGHT statement, IMPUTE=WEIGHTEDMEAN is written as impute: mean"
        translation.notes.append(Note(message, translation.lines["impute"], "impute"))
    if values.get("seed", 1) <= 0:
        message = "SAS takes a seed of 0 or less from the clock; here every seed gives repeatable results"
        translation.notes.append(Note(message, translation.lines["seed"], "seed"))


def _check(translation: Translation) -> None:
    """Hold the values to a spec's own rules. A key that would have no effect is dropped."""
    values, lines = translation.values, translation.lines
    for key, value in values.items():
        if _UNDECODED in str(value):
            raise ProgramError("a name here is not in UTF-8; save the program as UTF-8", lines[key])
    paths = {key: {"path": values[key]} for key in _FILES if isinstance(values[key], str)}
    try:
        spec = Spec.model_validate({**values, **paths})
    except ValidationError as error:
        key, message = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
        raise ProgramError(f"{key.upper()} {message.removeprefix('Input ')}", lines[key]) from error
    for path, message in conflicts(spec, set()):
        line = lines.get(".".join(path[:2]), lines["proc"])
        if path not in (("includeMissing",), ("impute",)):
            raise ProgramError(message, line)
        del values[path[0]]
        translation.notes.append(Note(f"{message.partition(';')[0]}, so it is left out", line))


def _write(translation: Translation, notes: Sequence[Note], name: str) -> str:
    comments: dict[str, list[str]] = {}
    for note in notes:
        comments.setdefault(note.key if note.key in translation.values else "", []).append(
            f"Line {note.line}: {note.message}"
        )
    keys = [field.alias for field in Spec.model_fields.values() if field.alias in translation.values]
    entries = [Entry(key, translation.values[key], "\n".join(comments.get(key, ()))) for key in keys]
    heading = f"From the PROC LIME step at line {translation.lines['proc']} of {name}."
    spec = to_yaml(entries, "\n".join([heading, *comments.get("", ())]))
    if len(spec.encode()) > limits.SPEC_BYTES:
        raise ProgramError(
            f"the spec would have more than {limits.SPEC_BYTES:,} bytes", translation.lines["proc"]
        )
    return spec
