"""Cutting a SAS program into statements, without its comments and in-stream data."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_STRING = r"""'(?:[^']|'')*+'|"(?:[^"]|"")*+\""""
_PIECE = re.compile(rf"""/\*.*?\*/|%['"]|{_STRING}|[^;'"/%]+|/(?!\*)|[;%]""", re.S)
_BEFORE_STATEMENT = re.compile(r"(?:\s+|/\*.*?\*/|%?\*[^;]*;)*+", re.S)
_TOKEN = re.compile(rf"""(?:{_STRING})(?:[nN]\b)?|[\d.]{{1,40}}+[eE][-+]\d+|%?[\w.&]+|[<>^~]=|--|\S""")
# What ends the free text that follows each of these statements.
_RAW_TEXT = {
    re.compile(r"(datalines|cards|lines)\s*", re.I): re.compile(";"),
    re.compile(r"(datalines|cards|lines)4\s*", re.I): re.compile(";;;;"),
    re.compile(r"submit\b[^=]*", re.I): re.compile(r"\bendsubmit\s*;", re.I),
}


@dataclass(eq=False)
class ProgramError(Exception):
    """A fault in the SAS program that leaves no spec to print."""

    message: str
    line: int | None = None  # None for a fault of the whole file


@dataclass(frozen=True)
class Token:
    text: str
    line: int

    @property
    def word(self) -> str:
        """For comparing with keywords, which SAS reads in any letter case."""
        return self.text.lower()

    @property
    def is_quoted(self) -> bool:
        return len(self.text) > 1 and self.text[0] in "'\""

    @property
    def value(self) -> str:
        """The text, without the quotes of a string or of a name literal such as 'loan size'n."""
        if not self.is_quoted:
            return self.text
        quote = self.text[0]
        return self.text[1 : self.text.rindex(quote)].replace(quote * 2, quote)


@dataclass(frozen=True)
class Statement:
    """The text up to a semicolon. Comments leave their line breaks behind, so lines can be counted."""

    text: str
    line: int

    def tokens(self) -> list[Token]:
        tokens, line, counted = [], self.line, 0
        for found in _TOKEN.finditer(self.text):
            line += self.text.count("\n", counted, found.start())
            counted = found.start()
            tokens.append(Token(found[0], line))
        return tokens


@dataclass(frozen=True)
class Option:
    """`name`, `name=value`, or `name=value(inside)` as for a data set with options of its own."""

    name: Token
    value: Token | None = None
    inside: Sequence[Token] = ()


def split_statements(text: str) -> Iterator[Statement]:
    position, line = 0, 1
    while True:
        start = _end_of(_BEFORE_STATEMENT, text, position)
        if start == len(text):
            return
        line += text.count("\n", position, start)
        body, position = _read_statement(text, start, line)
        yield Statement(body, line)
        for opening, closing in _RAW_TEXT.items():
            if opening.fullmatch(body):
                position = _end_of(closing, text, position)
        line += text.count("\n", start, position)


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.search(text, position)
    return found.end() if found else len(text)


def _read_statement(text: str, start: int, line: int) -> tuple[str, int]:
    pieces, position = [], start
    while position < len(text):
        found = _PIECE.match(text, position)
        if not found:
            what = "comment" if text[position] == "/" else "quotation"
            raise ProgramError(
                f"a {what} starts here and never ends; close it", line + text.count("\n", start, position)
            )
        piece, position = found[0], found.end()
        if piece == ";":
            break
        pieces.append(" " + "\n" * piece.count("\n") if piece.startswith("/*") else piece)
    return "".join(pieces), position


def read_options(tokens: Sequence[Token]) -> list[Option]:
    options, at = [], 0
    while at < len(tokens):
        name, value = tokens[at], None
        at += 1
        if _text_at(tokens, at) == "=":
            value, at = _read_value(tokens, at + 1, name)
        end = _closing_bracket(tokens, at) if _text_at(tokens, at) == "(" else at
        options.append(Option(name, value, tokens[at + 1 : end - 1] if end > at else ()))
        at = end
    return options


def _read_value(tokens: Sequence[Token], at: int, name: Token) -> tuple[Token, int]:
    text = _text_at(tokens, at)
    if text in ("", "("):
        return Token("", name.line), at
    if text in ("-", "+"):
        return Token(text + _text_at(tokens, at + 1), tokens[at].line), at + 2
    return tokens[at], at + 1


def _closing_bracket(tokens: Sequence[Token], opening: int) -> int:
    """The position after the bracket that closes the one at `opening`."""
    depth = 0
    for at in range(opening, len(tokens)):
        depth += {"(": 1, ")": -1}.get(tokens[at].text, 0)
        if not depth:
            return at + 1
    return len(tokens) + 1


def _text_at(tokens: Sequence[Token], at: int) -> str:
    return tokens[at].text if at < len(tokens) else ""
