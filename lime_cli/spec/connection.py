"""A database's URL, which is never shown or recorded with its password."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote, unquote_plus

from lime_cli.spec.environment import expand, without_defaults

HIDDEN = "***"
_URL = re.compile(r"\s*(jdbc:)?[A-Za-z][\w+.-]+://")
_STORAGE = re.compile(r"\s*(s3a?|gc?s|az|abfss?|wasbs?|hdfs|dbfs|https?|s?ftp|file)://", re.IGNORECASE)
_FILE_DATABASE = re.compile(r"((?:sqlite|duckdb)(?:\+\w+)?:///)(?!:memory:|file:)([^?]+)(.*)")
# A password runs to the last @ before the options, so it may hold an @ itself.
_PASSWORD = re.compile(r"(://[^:/]*:)((?:(?!\?\w+=).)*)(?=@)")
_SECRET_OPTION = re.compile(
    r"([?&;][\w.-]*(?:pass|pwd|secret|token|key|credential|odbc_connect)[\w.-]*=)([^&]*)", re.IGNORECASE
)
_ONE_VARIABLE = re.compile(r"\$\{\w+\}")


@dataclass(frozen=True)
class Connection:
    url: str = field(repr=False)
    # What a run records: variables stay variables, and a password that was written out is hidden.
    recorded: str
    file: Path | None = None  # of a database that is a file

    @classmethod
    def of(cls, written: str, folder: Path) -> Connection:
        url = expand(written).strip()
        if not is_database_url(url):
            raise ValueError(
                "must be a URL such as postgresql://user:${PASSWORD}@host/db or sqlite:///file.db"
            )
        if local := _FILE_DATABASE.fullmatch(url):
            file = folder / Path(local[2]).expanduser()
            url = f"{local[1]}{file}{local[3]}"
            return cls(url, hide_passwords(url), file)
        usable = _PASSWORD.sub(_escaped_password, url, count=1)
        return cls(usable, hide_passwords(without_defaults(written.strip())))

    def __str__(self) -> str:
        return self.recorded

    def __reduce__(self) -> tuple[object, ...]:
        """Workers get the spec but never connect, so no password travels to them."""
        return Connection, (self.recorded, self.recorded, self.file)

    @property
    def lacks_password(self) -> bool:
        """Whether this was read back from a record, where the password is hidden."""
        return HIDDEN in self.recorded and _PASSWORD.search(self.url) is None

    def scrubbed(self, message: str) -> str:
        """A driver's message without this connection's secrets."""
        written = [found[2] for form in (_PASSWORD, _SECRET_OPTION) for found in form.finditer(self.url)]
        secrets = {form for text in written for form in (text, unquote(text), unquote_plus(text))}
        for secret in sorted(secrets - {""}, key=len, reverse=True):
            message = message.replace(secret, HIDDEN)
        return message


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def is_database_url(text: str) -> bool:
    return is_url(text) and not _STORAGE.match(text)


def hide_passwords(text: str) -> str:
    """Any text, without the passwords of the URLs in it."""
    if "://" not in text:
        return text
    for form in (_PASSWORD, _SECRET_OPTION):
        text = form.sub(
            lambda found: found[0] if _ONE_VARIABLE.fullmatch(found[2]) else found[1] + HIDDEN, text
        )
    return text


def _escaped_password(found: re.Match[str]) -> str:
    """Without a password, the driver looks for one in its own places, such as PGPASSWORD."""
    return found[1][:-1] if found[2] == HIDDEN else found[1] + quote(found[2], safe="%")
