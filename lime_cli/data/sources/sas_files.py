"""SAS data sets and transport files, in which only a column's format tells a date from a number."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.data.sources.files import File
from lime_cli.data.sources.frames import frame_block
from lime_cli.data.sources.table import Block, FileTable
from lime_cli.errors import import_extra
from lime_cli.spec.sources import Source

# pyreadstat's own conversion knows only a few of these formats, and takes DTDATE's seconds for days.
_DAYS = re.compile(
    r"DATE|DAY|DOWNAME|JUL(DAY|IAN)|MINGUO|MON(NAME|TH|YY)|NENGO|QTRR?|WEEK(DATE|DATX|DAY|[UVW])|WORDDAT[EX]"
    r"|YEAR|YYMON|YYWEEK[UVW]|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|([BE]|IS)8601DA|NLDATE[A-Z]*"
    r"|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)"
)
_SECONDS = re.compile(
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|([BE]|IS)8601(D[NTXZ]|LX)|NLDATM[A-Z]*"
    r"|[A-Z]{3}DFDT"
)
_TIME_OF_DAY = re.compile(r"TIME|TIMEAMPM|HHMM|TOD|([BE]|IS)8601TM")
_EPOCH = np.datetime64("1960-01-01", "us")


class SasFile(FileTable):
    format = "SAS"

    def __init__(self, source: Source, file: File) -> None:
        super().__init__(source, file)
        header, metadata = self._read(metadataonly=True)
        self.names = list(header.columns)
        self._formats = metadata.original_variable_types

    def _read(self, **options: object) -> Any:
        library = import_extra("pyreadstat", "formats", "Reading SAS files")
        read = library.read_sas7bdat if self.file.suffix == ".sas7bdat" else library.read_xport
        with self.library_errors("check that it is a whole SAS file, or set `encoding`"):
            return read(
                str(self.file.path),
                encoding=self.source.encoding,
                disable_datetime_conversion=True,
                **options,
            )

    def blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Block]:
        # Every read passes over the rows before its offset, so fewer and larger ones are faster.
        start, size, wanted = 0, 4 * self.block_rows, list(names) or self.names[:1]
        while len(frame := self._read(usecols=wanted, row_offset=start, row_limit=size)[0]):
            for name in frame.select_dtypes(np.float64):
                frame[name] = _as_meant(frame[name], self._formats.get(name) or "")
            yield frame_block(frame, names, start, len(frame))
            if len(frame) < size:
                return
            start += size


def _as_meant(values: pd.Series, sas_format: str) -> pd.Series:
    """SAS stores every number as a float."""
    name = sas_format.upper().rstrip("0123456789.")
    if _DAYS.fullmatch(name):
        return _moments(np.floor(values) * 86_400)
    if _SECONDS.fullmatch(name):
        return _moments(values)
    if _TIME_OF_DAY.fullmatch(name):
        return _moments(values).dt.time
    return values.astype(np.int64) if ((values % 1 == 0) & (values.abs() < 2**53)).all() else values


def _moments(seconds: pd.Series) -> pd.Series:
    return pd.Series(_EPOCH + np.rint(seconds.to_numpy() * 1e6).astype("timedelta64[us]"))
