"""%LET variables and plain macros. A value that only SAS could give stays unresolved, never guessed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lime_cli.spec.sas.statements import ProgramError, Statement, Token

_LONGEST_VALUE = 65_534  # as in SAS
_MOST_TEXT = 500_000  # that all references and calls together may expand to
_LET = re.compile(r"%let\s+(\w+)\s*=(.*)", re.I | re.S)
_QUOTING = re.compile(r"%(?:str|quote|bquote)\(([^()]*)\)", re.I)
_REFERENCE = re.compile(r"(?<!&)&(\w+)\.?")
# Other ways to set a variable: a %LET after %THEN, a %DO loop, CALL SYMPUT and SQL's INTO.
_SET_ELSEWHERE = re.compile(r"""(?:%let\s+|%do\s+|symputx?\s*\(\s*["']|(?:\binto\s*|,\s*):\s*)(\w+)""", re.I)
_DEFINITION = re.compile(r"%macro\s+(\w+)\s*", re.I)
_KEYWORDS = "if|else|do|end|macro|mend|include|inc|let|put|global|local"
_CALL = re.compile(rf"%(?!(?:{_KEYWORDS})\b)(\w+)\s*", re.I)
_NAMED = re.compile(r"\s*(\w+)\s*=(.*)", re.S)
_PUNCTUATION = re.compile(r"""'[^']*'|"[^"]*"|[(),]""")
_DEEPEST_CALL = 20


def resolve(statements: Iterable[Statement]) -> Iterator[list[Token]]:
    """The tokens of each statement that SAS would run. A call of an unknown macro is a statement."""
    return _Processor().run(iter(statements), 0)


@dataclass(frozen=True)
class _Macro:
    defaults: dict[str, str]  # by parameter, in their order
    body: list[Statement]

    def bind(self, arguments: list[str]) -> dict[str, str]:
        named = {found[1].lower(): found[2] for found in map(_NAMED.fullmatch, arguments) if found}
        given = zip(self.defaults, arguments, strict=False)
        positional = {name: text for name, text in given if text.strip() and not _NAMED.fullmatch(text)}
        return self.defaults | positional | named


class _Processor:
    def __init__(self) -> None:
        self._variables = _Variables()
        self._macros: dict[str, _Macro] = {}

    def run(self, statements: Iterator[Statement], depth: int) -> Iterator[list[Token]]:
        for statement in statements:
            # A call needs no semicolon, so it may stand before another statement.
            while call := _CALL.match(statement.text):
                name = Token(f"%{call[1]}", statement.line)
                arguments, statement = _arguments(statement, call.end())
                self._variables.spend(len(statement.text), name.line)
                yield from self._call(name, arguments, depth)
            if definition := _DEFINITION.match(statement.text):
                self._define(definition[1], _arguments(statement, definition.end())[0], statements)
            elif let := _LET.fullmatch(statement.text):
                self._variables.assign(let[1], let[2], statement.line)
            elif tokens := statement.tokens():
                self._variables.follow(statement, tokens)
                for macro in filter(None, (self._macros.get(token.word) for token in tokens)):  # under %IF
                    self._variables.forget(_SET_ELSEWHERE.findall(";".join(s.text for s in macro.body)))
                if tokens := [part for token in tokens for part in self._variables.expand(token)]:
                    yield tokens

    def _define(self, name: str, parameters: list[str], statements: Iterator[Statement]) -> None:
        pairs = (text.partition("=") for text in parameters)
        macro = _Macro({key.strip().lower(): value for key, _, value in pairs}, [])
        depth = 1
        for statement in statements:
            words = [token.word for token in statement.tokens()]
            depth += words.count("%macro") - words.count("%mend")
            if depth <= 0:  # its last statement may lack a semicolon
                macro.body.append(Statement(re.split("(?i)%mend", statement.text)[0], statement.line))
                break
            macro.body.append(statement)
        self._macros[f"%{name.lower()}"] = macro

    def _call(self, name: Token, arguments: list[str], depth: int) -> Iterator[list[Token]]:
        if (macro := self._macros.get(name.word)) is None:
            yield [name]
            return
        if depth > _DEEPEST_CALL:
            raise ProgramError("macros call each other too deeply; write the step without them", name.line)
        self._variables.spend(sum(len(statement.text) + 1 for statement in macro.body), name.line)
        declared = [s.text.lower().split()[1:] for s in macro.body if s.text.lower().startswith("%local")]
        local = {word: "" for words in declared for word in words} | macro.bind(arguments)
        with self._variables.hidden_by(local, name.line):
            yield from self.run(iter(macro.body), depth + 1)


def _arguments(statement: Statement, start: int) -> tuple[list[str], Statement]:
    """The texts between the commas of a bracket at `start`, if there is one, and what follows it."""
    text, arguments, depth = statement.text, [], 0
    for mark in _PUNCTUATION.finditer(text, start) if text.startswith("(", start) else ():
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if (mark[0], depth) in ((",", 1), (")", 0)):
            arguments.append(text[start + 1 : mark.start()])
            start = mark.start() + (not depth)
        if not depth:
            break
    rest = text[start:].lstrip()
    return arguments, Statement(rest, statement.line + text.count("\n", 0, len(text) - len(rest)))


class _Variables:
    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        # For each open %DO, the names set inside it. It may never run, so they end with it.
        self._blocks: list[set[str]] = []
        self._room = _MOST_TEXT

    def assign(self, name: str, text: str, line: int) -> None:
        value = " ".join(_QUOTING.sub(r"\1", self._fill(text, line)).split())
        if len(value) > _LONGEST_VALUE:
            raise ProgramError(
                f"&{name} is longer than the {_LONGEST_VALUE:,} characters that SAS allows", line
            )
        self._values[name.lower()] = value
        if self._blocks:
            self._blocks[-1].add(name.lower())

    def follow(self, statement: Statement, tokens: list[Token]) -> None:
        """Forget the variables that this statement sets in ways that cannot be followed."""
        self.forget(_SET_ELSEWHERE.findall(statement.text))
        for token in tokens:
            if token.word == "%do":
                self._blocks.append(set())
            elif token.word == "%end" and self._blocks:
                self.forget(self._blocks.pop())

    @contextmanager
    def hidden_by(self, local: dict[str, str], line: int) -> Iterator[None]:
        """A macro's own variables, for the length of a call."""
        outer = {name: self._values[name] for name in local if name in self._values}
        for name, text in {name: self._fill(text, line) for name, text in local.items()}.items():
            self.assign(name, text, line)
        yield
        self.forget(local)
        self._values.update(outer)

    def spend(self, characters: int, line: int) -> None:
        self._room -= characters
        if self._room < 0:
            raise ProgramError(f"macros expand to more than {_MOST_TEXT:,} characters", line)

    def expand(self, token: Token) -> list[Token]:
        if "&" not in token.text or token.text.startswith("'"):
            return [token]
        return Statement(self._fill(token.text, token.line), token.line).tokens()

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._values.pop(name.lower(), None)

    def _fill(self, text: str, line: int) -> str:
        def value(reference: re.Match[str]) -> str:
            found = self._values.get(reference[1].lower(), reference[0])
            self.spend(len(found), line)
            return found

        return _REFERENCE.sub(value, text)
