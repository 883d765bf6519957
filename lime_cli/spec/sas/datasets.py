"""Where a SAS data set's rows come from: a file that the program reads, or a table to export."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from lime_cli.spec.sas.statements import Token, read_options

_MOST_ROWS = 10_000  # past this, exporting the rows is better than listing them
# These leave the rows and their values as they are.
_HARMLESS = {
    "keep",
    "drop",
    "label",
    "format",
    "informat",
    "title",
    "replace",
    "promote",
    "copies",
    "compress",
}
_ALL_ROWS = {"firstobs": "1", "obs": "max"}
_LIMITED = "OPTIONS FIRSTOBS= or OBS= limits the rows that SAS reads"
_N = r"\d{1,9}"
_KEEP_ROWS = re.compile(r"if (.+?)(?: then (?:output|do ; output(?: ; stop)? ; end))?")
# By procedure, the words that stand before the name of a table that it changes in place.
_CHANGES = {
    "sql": re.compile(r"(?:delete from|insert into|update) (\S+)"),
    "datasets": re.compile(r"(?:modify|change|exchange|age) (.+)"),
}
Step = Sequence[Sequence[Token]]


@dataclass(frozen=True)
class Table:
    name: str  # as the program spells it
    line: int
    file: str | None = None  # None if it exists only inside SAS
    rows: tuple[int, ...] | None = None
    reading: tuple[tuple[str, str], ...] = ()  # the keys that it takes to read the file
    cause: str = ""  # why the file that it came from will not do


class Catalog:
    """The data sets of a program, as they stand after the steps read so far."""

    def __init__(self) -> None:
        self._tables: dict[str, Table] = {}
        self._places: dict[tuple[str, str], str] = {}  # by ("libname" or "filename", its name)
        self.file_names: set[str] = set()  # of imported files, which no export may overwrite
        self._limits = dict(_ALL_ROWS)  # of an OPTIONS statement, which hold wherever a data set is read
        self._latest: list[Token] = []  # the data sets of which one is _LAST_

    def find(self, name: Token, options: Sequence[Token] = ()) -> Table | None:
        """A data set with its own options applied, or None if they do more than pick rows by number."""
        if name.word == "_last_" and len(self._latest) == 1:
            name = self._latest[0]
        table = self._tables.get(_key(name)) or Table(name.value, name.line, self._stored(name))
        window = {o.name.word: o.value.text for o in read_options(options) if o.value}
        limits = {key: window.pop(key, usual).lower() for key, usual in self._limits.items()}
        if window.keys() - _HARMLESS:
            return None
        if limits == _ALL_ROWS:
            return table
        picked = None
        if all(re.fullmatch(_N, limit) for limit in limits.values()):
            picked = _pick(table, range(int(limits["firstobs"]), int(limits["obs"]) + 1))
        if picked is None and self._limits != _ALL_ROWS:
            return Table(f"{name.value} as read", name.line, cause=_LIMITED)
        return picked

    def read_global(self, statement: Sequence[Token]) -> None:
        """Remember OPTIONS, a LIBNAME's folder and a FILENAME's file. Those with an engine are elsewhere."""
        for option in read_options(statement[1:]) if statement[0].word in ("options", "option") else ():
            if option.value and option.name.word in self._limits:
                self._limits[option.name.word] = option.value.word
            elif option.value and option.name.word == "_last_":
                self._latest = [option.value]
        if len(statement) > 2 and statement[0].word in ("libname", "filename") and statement[2].is_quoted:
            self._places[statement[0].word, statement[1].word] = statement[2].value

    def read_step(self, step: Step) -> None:
        if step[0][0].word == "data":
            made = read_options(step[0][1:])
            plain = len(made) == 1 and all(
                o.name.word in _HARMLESS for o in read_options(made[0].inside) if o.value
            )
            table = self._selection(made[0].name, step[1:]) if plain else None
            for output in made:
                self._write(output.name, table or Table(output.name.value, output.name.line))
            self._latest = [output.name for output in made if output.name.word != "_null_"] or self._latest
        else:
            self._read_procedure(step)

    def _write(self, name: Token, table: Table) -> None:
        """Rows that were picked from this data set by number can no longer be found in an export of it."""
        for key, other in self._tables.items():
            if other.rows and not other.file and other.name.lower().removeprefix("work.") == _key(name):
                self._tables[key] = Table(
                    key, other.line, cause=f"{name.value} changes after its rows are picked"
                )
        self._tables[_key(name)] = table

    def _read_procedure(self, step: Step) -> None:
        procedure = step[0][1].word if len(step[0]) > 1 else ""
        options = {o.name.word: o.value for statement in step for o in read_options(statement) if o.value}
        made = [options[key] for key in ("out", "base", "casout") if key in options]
        made += [name for statement in step for word, name in pairwise(statement) if word.word == "table"]
        if procedure == "sort" and not made:  # in place, so row numbers change
            is_named = "data" in options and options["data"].word != "_last_"
            made = [options["data"]] if is_named else self._latest
        is_import = procedure == "import" and "datafile" in options
        # What another procedure seems to write may be no data set, so the earlier ones remain candidates.
        self._latest = made if is_import else [*{_key(name): name for name in self._latest + made}.values()]
        library = options.get("lib") or options.get("library")
        for name in [*made, *_changed(procedure, step, f"{library.text}." if library else "")]:
            table = Table(name.value, name.line, cause=f"PROC {procedure.upper()} writes {name.value}")
            self._write(name, self._imported(table, options) if is_import else table)

    def _imported(self, table: Table, options: Mapping[str, Token]) -> Table:
        source = options["datafile"]
        file = _usable(source.value if source.is_quoted else self._places.get(("filename", source.word)))
        self.file_names.add(re.split(r"[/\\]", file or "")[-1].lower())
        reading = {key: options[key].value for key in ("sheet", "delimiter") if key in options}
        if re.fullmatch("[0-7][0-9a-fA-F]", reading.get("delimiter", "")):  # as in '09'x
            reading["delimiter"] = chr(int(reading["delimiter"], 16))
        # Each of these options has no key, unless it has the value given here.
        neutral = {
            "datarow": "2",
            "getnames": "yes",
            "range": "",
            "namerow": "1",
            "startrow": "2",
            "endrow": "",
        }
        lost = [key for key, value in neutral.items() if key in options and options[key].word != value]
        lost += ["delimiter"] if len(reading.get("delimiter", ",")) != 1 else []
        if lost:
            return replace(table, cause=f"PROC IMPORT's {lost[0].upper()}= does not carry over")
        if self._limits != _ALL_ROWS:
            return replace(table, cause=_LIMITED)
        return replace(table, file=file, reading=tuple(reading.items()), cause="" if file else table.cause)

    def _selection(self, output: Token, body: Step) -> Table | None:
        """The result of a DATA step that only copies rows of one table, all or by number."""
        body = [s for s in body if s[0].word not in _HARMLESS and _words(s[1:]) != "= _n_"]
        if not body or body[0][0].word != "set":
            return None
        sources = read_options(body[0][1:])
        table = self.find(sources[0].name, sources[0].inside) if len(sources) == 1 else None
        rest = " ; ".join(map(_words, body[1:]))
        if table is None or not rest:
            return table
        if table.cause:  # its rows cannot be found in a file
            return Table(output.value, output.line, cause=table.cause)
        rest = re.sub(rf"^if _n_ (?:ne|\^=|~=) ({_N}) then delete$", r"if _n_ = \1", rest)
        kept = _KEEP_ROWS.fullmatch(rest)
        rows = _numbers(kept[1]) if kept else []
        return _pick(table, rows[:1] if "stop" in rest else rows)

    def _stored(self, name: Token) -> str | None:
        if name.is_quoted and not name.word.endswith("n"):
            return _usable(name.value if name.value.endswith(".sas7bdat") else f"{name.value}.sas7bdat")
        library, _, member = name.word.rpartition(".")
        folder = self._places.get(("libname", library))
        return _usable(f"{folder.rstrip('/')}/{member}.sas7bdat") if folder else None


def _changed(procedure: str, step: Step, library: str) -> Iterator[Token]:
    for statement in step if procedure in _CHANGES else ():
        if found := _CHANGES[procedure].match(_words(statement)):
            yield from (Token(library + name, statement[0].line) for name in found[1].split())


def _key(name: Token) -> str:
    return name.value.lower().removeprefix("work.")


def _words(statement: Sequence[Token]) -> str:
    return " ".join(token.word for token in statement)


def _usable(path: str | None) -> str | None:
    """Of a path that starts with an unknown macro variable, the file's name is still of use."""
    if path and "&" in path:
        path = re.split(r"[/\\]", path)[-1]
        return None if "&" in path else path
    return path


def _numbers(condition: str) -> list[int]:
    """The row numbers that a condition on _N_ keeps, or none if it is any other condition."""
    rows: set[int] = set()
    for part in re.split(r" (?:or|\|) ", re.sub(r"[(),] ?", "", condition).strip()):
        spans = _spans(part.strip())
        if not spans or len(rows) + sum(map(len, spans)) > _MOST_ROWS:
            return []
        rows.update(*spans)
    return sorted(rows - {0})


def _spans(test: str) -> list[range]:
    test = re.sub(rf"^({_N}) (?:=|eq) _n_$", r"_n_ = \1", test)
    test = re.sub(rf"^({_N}) (?:<=|le) _n_ (?:<=|le) ({_N})$", r"_n_ in \1 : \2", test)
    if found := re.fullmatch(rf"_n_ (<=|le|<|lt) ({_N})", test):
        return [range(1, int(found[2]) + (found[1] in ("<=", "le")))]
    if not re.fullmatch(rf"_n_ (?:(?:=|eq) {_N}|in(?: {_N}(?: : {_N})?)++)", test):
        return []
    return [range(int(low), int(high or low) + 1) for low, high in re.findall(r"(\d+)(?: : (\d+))?", test)]


def _pick(table: Table, rows: Sequence[int]) -> Table | None:
    """Rows of a table that may itself be some rows of a file."""
    if table.cause or not 0 < len(rows) <= _MOST_ROWS or rows[0] < 1:
        return None
    if table.rows is not None:
        rows = [table.rows[row - 1] for row in rows if row <= len(table.rows)]
    return replace(table, rows=tuple(rows)) if rows else None
