"""%LET variables. A value that only running SAS could give stays unresolved, and is never guessed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from lime_cli.sas.statements import ProgramError, Statement, Token, closing_bracket

_LONGEST_VALUE = 65_534  # as in SAS
_MOST_TEXT = 500_000  # that all references together may expand to
_LET = re.compile(r"%let\s+(\w+)\s*=(.*)", re.I | re.S)
_QUOTING = re.compile(r"%(?:str|quote|bquote)\(([^()]*)\)", re.I)
_REFERENCE = re.compile(r"(?<!&)&(\w+)\.?")
# Other ways to set a variable: a %LET after %THEN, a %DO loop, CALL SYMPUT and SQL's INTO.
_SET_ELSEWHERE = re.compile(r"""(?:%let\s+|%do\s+|symputx?\s*\(\s*["']|(?:\binto\s*|,\s*):\s*)(\w+)""", re.I)
_CONTROL = {"%if", "%else", "%do", "%end", "%macro", "%mend", "%include", "%inc"}


def resolve(statements: Iterable[Statement]) -> Iterator[list[Token]]:
    """The tokens of each statement other than %LET, with the variables known at that point filled in."""
    variables = _Variables()
    for statement in statements:
        tokens = statement.tokens()
        if let := _LET.fullmatch(statement.text):
            variables.assign(let[1], let[2], statement.line)
            continue
        variables.follow(statement, tokens)
        if tokens := _without_calls([part for token in tokens for part in variables.expand(token)]):
            yield tokens


class _Variables:
    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        # For each open %MACRO or %DO, the names set inside it. It may never run, so they end with it.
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
        self._forget(_SET_ELSEWHERE.findall(statement.text))
        for token in tokens:
            if token.word in ("%macro", "%do"):
                self._blocks.append(set())
            elif token.word in ("%mend", "%end") and self._blocks:
                self._forget(self._blocks.pop())
        if tokens and tokens[0].word == "%macro":  # its parameters hide variables of the same names
            self._forget(token.text for token in tokens[2:])

    def expand(self, token: Token) -> list[Token]:
        if "&" not in token.text or token.text.startswith("'"):
            return [token]
        return Statement(self._fill(token.text, token.line), token.line).tokens()

    def _forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._values.pop(name.lower(), None)

    def _fill(self, text: str, line: int) -> str:
        def value(reference: re.Match[str]) -> str:
            found = self._values.get(reference[1].lower(), reference[0])
            self._room -= len(found)
            if self._room < 0:
                raise ProgramError(f"macro variables expand to more than {_MOST_TEXT:,} characters", line)
            return found

        return _REFERENCE.sub(value, text)


def _without_calls(tokens: list[Token]) -> list[Token]:
    """A macro call needs no semicolon, so one may stand before the PROC or DATA of the next step."""
    at = 0
    while at < len(tokens) and tokens[at].text.startswith("%") and tokens[at].word not in {*_CONTROL, "%put"}:
        at += 1
        if at < len(tokens) and tokens[at].text == "(":
            at = closing_bracket(tokens, at)
    return tokens[at:] if at < len(tokens) and tokens[at].word in ("proc", "data", "run") else tokens
