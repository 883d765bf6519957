"""Telling a file's format from its name, or else from its first bytes."""

from __future__ import annotations

import re

from lime_cli.data.sources.arrow import Feather, Parquet
from lime_cli.data.sources.delimited import Delimited
from lime_cli.data.sources.files import File
from lime_cli.data.sources.json_lines import JsonLines
from lime_cli.data.sources.sas_files import SasFile
from lime_cli.data.sources.table import FileTable
from lime_cli.data.sources.workbooks import Workbook
from lime_cli.errors import DataError

_BY_SUFFIX: dict[str, type[FileTable]] = {
    **dict.fromkeys((".parquet", ".pq"), Parquet),
    **dict.fromkeys((".feather", ".arrow"), Feather),
    **dict.fromkeys((".jsonl", ".ndjson"), JsonLines),
    **dict.fromkeys((".sas7bdat", ".xpt", ".xport"), SasFile),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), Workbook),
}
_BY_SIGNATURE: dict[bytes, type[FileTable]] = {
    rb"PAR1[\0\x15]": Parquet,
    rb"ARROW1\0|\xff{4}": Feather,
    rb'(\xef\xbb\xbf)?\s*\{ *"': JsonLines,
}
# Formats whose libraries need a file with the right ending.
_MISNAMED = {
    rb"PK\x03\x04": ("a workbook or a zip archive", ".xlsx or .zip"),
    rb"\xd0\xcf\x11\xe0": ("an old Excel workbook", ".xls"),
    rb"HEADER RECORD\*{7}": ("a SAS transport file", ".xpt"),
    rb"\0{12}\xc2\xea\x81\x60": ("a SAS data set", ".sas7bdat"),
}
_UNREAD = {
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*["\']|\s*\[\s*\[|\s*\[\s*"[^"]*"\s*,': "a JSON document",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table\b)": "XML or HTML",
    rb"FEA1\0": "a Feather file of version 1",
    rb"ORC[\0-\x08\x11]": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"\x80[\x02-\x05]": "a pickle",
    rb"\x89HDF": "an HDF5 file",
    rb"\x93NUMPY": "a NumPy array",
    rb"<stata_dta>|[q-s][\x01\x02]\x01\0": "a Stata file",
    rb"\$FL[23]@": "an SPSS file",
    rb"RD[XA][23]\n|X\n\0\0": "an R data file",
    rb"\s*```": "Markdown with a code fence",
    rb"%PDF-": "a PDF document",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb"7z\xbc\xaf": "a 7-Zip archive",
    rb"version https://git-lfs": "a Git LFS pointer to the data",
}


def format_of(file: File) -> type[FileTable]:
    start = file.start()
    named = _BY_SUFFIX.get(file.suffix)
    if named in (SasFile, Workbook) and file.name.lower().endswith(file.suffix):
        return named
    if found := next((kind for mark, kind in _BY_SIGNATURE.items() if re.match(mark, start)), None):
        return found
    _refuse_other_formats(file, start)
    return named or Delimited


def _refuse_other_formats(file: File, start: bytes) -> None:
    """Read as text, such a file gives errors that miss the cause, and quote its values as column names."""
    if start.startswith(b"SQLite format 3"):
        raise DataError(f"{file.name} is an SQLite database; set `connection` to sqlite:///FILE, and `query`")
    for signature, (kind, ending) in _MISNAMED.items():
        if re.match(signature, start):
            raise DataError(f"{file.name} is {kind}; give it as a file whose name ends in {ending}")
    kinds = (kind for signature, kind in _UNREAD.items() if re.match(signature, start))
    if kind := "a pickle" if file.suffix in (".pkl", ".pickle", ".joblib") else next(kinds, ""):
        raise DataError(f"{file.name} is {kind}, which is not read as data; give CSV, Parquet or JSON Lines")
