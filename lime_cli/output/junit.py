"""The verdicts of the gates as JUnit XML, which CI systems show as tests."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree as Xml

from lime_cli.analyses.verdicts import Verdict
from lime_cli.errors import OutputError
from lime_cli.output.text import printable

_SIGNATURE = re.compile(rb'\Z|<\?xml [^>]*>\s*<testsuites name="lime-cli"')


def claim(path: Path, cause: str = "") -> None:
    """Write a failure for now, so that a run that dies does not leave the last one's success.

    Only an empty file, or verdicts of an earlier run, may be replaced.
    """
    if path.exists():
        with path.open("rb") as file:
            if not _SIGNATURE.match(file.read(200)):
                raise OutputError(f"lime-cli did not write {path}; move it, or change output.junit")
    path.parent.mkdir(parents=True, exist_ok=True)
    finding = printable(f"The run did not finish. {cause}").strip()
    path.write_bytes(junit_xml([Verdict("finished", 1, False, 1, 1, finding)], 0))


def junit_xml(verdicts: Sequence[Verdict], seconds: float) -> bytes:
    counts = {
        "tests": str(len(verdicts)),
        "failures": str(sum(not verdict.passed for verdict in verdicts)),
        "errors": "0",
        "time": f"{seconds:.3f}",
    }
    root = Xml.Element("testsuites", {"name": "lime-cli", **counts})
    suite = Xml.SubElement(root, "testsuite", {"name": "gates", **counts})
    for verdict in verdicts:
        case = Xml.SubElement(suite, "testcase", classname="lime-cli.gates", name=verdict.gate)
        if not verdict.passed:
            Xml.SubElement(case, "failure", message=verdict.finding).text = printable(str(verdict))
    Xml.indent(root)
    return bytes(Xml.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
