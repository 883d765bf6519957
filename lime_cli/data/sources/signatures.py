"""Telling from its first bytes that a file is not delimited text."""

from __future__ import annotations

import re

from lime_cli.errors import DataError

SIGNATURE_BYTES = 200
# Formats that are read, but only under their own ending.
_MISNAMED = {
    rb"PAR1[\0\x15]": ("a Parquet file", ".parquet"),
    rb"PK\x03\x04": ("a workbook or a zip archive", ".xlsx or .zip"),
    rb"\xd0\xcf\x11\xe0": ("an old Excel workbook", ".xls"),
    rb"\x1f\x8b": ("compressed with gzip", ".gz"),
    rb"HEADER RECORD\*{7}": ("a SAS transport file", ".xpt"),
    rb"\0{12}\xc2\xea\x81\x60": ("a SAS data set", ".sas7bdat"),
}
_UNREAD = {
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*["\']|\s*\[\s*\[|\s*\[\s*"[^"]*"\s*,': "JSON or JSON Lines",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table\b)": "XML or HTML",
    rb"ARROW1|FEA1\0": "a Feather or Arrow file",
    rb"ORC[\0-\x08\x11]": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"SQLite format 3": "an SQLite database",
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


def refuse_other_formats(title: str, start: bytes) -> None:
    """Read as text, such a file gives errors that miss the cause, and quote its values as column names."""
    for signature, (kind, ending) in _MISNAMED.items():
        if re.match(signature, start):
            raise DataError(f"{title} is {kind}, not delimited text; give it a name that ends in {ending}")
    for signature, kind in _UNREAD.items():
        if re.match(signature, start):
            raise DataError(f"{title} is {kind}, which is not read as data; give a CSV or Parquet file")
