"""What the report and the comparison share: the templates, and the facts that head a page."""

from __future__ import annotations

import base64
import hashlib
from pathlib import PureWindowsPath

import jinja2

from lime_cli.output.folder import FinishedRun
from lime_cli.output.plots.canvas import Chart
from lime_cli.output.report.grids import short
from lime_cli.version import __version__


def render(template: str, **content: object) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"short": short, "picture": picture}
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = "\n".join(templates.get_template(name).render() for name in ("tables.js", "queries.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()  # no other script may run
    return templates.get_template(template).render(content, script=script, digest=digest, version=__version__)


def picture(chart: Chart) -> dict[str, str]:
    """The attributes of an `img`. As an image, nothing in a chart can reach the page around it."""
    return {"src": data_url("svg+xml", chart.files(["svg"])["svg"]), "alt": short(chart.description)}


def data_url(kind: str, image: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


def subject(run: FinishedRun) -> dict[str, str]:
    """What was explained. Files go by name alone, as a report travels beyond the machine that made it."""
    spec, titles = run.record["spec"], {"model": "Model", "data": "Queries", "referenceData": "Reference"}
    files = {
        title: spec[key].get("path") or spec[key].get("code")
        for key, title in titles.items()
        if spec.get(key)
    }
    facts = {title: PureWindowsPath(path).name for title, path in files.items() if path}  # either separator
    scale = " (log-odds)" if spec.get("scale") == "logOdds" else ""
    facts["Target"] = ", ".join(run.record["targets"]) + scale
    # Files keep their names from night to night, so these tell one run from another.
    facts["Run on"], hashes = run.record["timings"]["started"][:10], run.record["hashes"]
    facts["Model's SHA-256"] = (hashes.get("model") or hashes.get("code") or "")[:12]
    return {name: fact for name, fact in facts.items() if fact}
