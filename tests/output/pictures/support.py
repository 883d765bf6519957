import base64
import gzip
import html
import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from click.testing import CliRunner

import lime_cli
from lime_cli.cli import main
from lime_cli.output.folder import FinishedRun
from lime_cli.output.plots.canvas import Canvas
from lime_cli.output.plots.gallery import Gallery
from lime_cli.spec.outputs import Output

BONUS = {"north": 0.0, "south": 4.0, "west": -2.0}
_random = np.random.default_rng(0)
REFERENCE = pd.DataFrame(
    {
        "debt": _random.normal(10, 2, 120),
        "years": _random.normal(5, 1, 120),
        "area": _random.choice(list(BONUS), 120),
    }
)
QUERY = pd.DataFrame({"id": ["q"], "debt": [12.0], "years": [6.0], "area": ["south"]})  # scores 23


def linear(rows):
    return (1 + 3 * rows["debt"] - 3 * rows["years"] + rows["area"].map(BONUS).astype(float)).to_numpy()


def run(folder, **keys):
    """The linear model's run for one query, but for `keys`. A key set to None is left out."""
    spec = {
        "data": {"path": QUERY, "id": "id"},
        "referenceData": REFERENCE,
        "model": linear,
        "predictedTarget": "risk",
        "sampleSize": 256,
        "nThreads": 1,
        **keys,
    }
    lime_cli.run({key: value for key, value in spec.items() if value is not None}, out=folder)
    return folder


def drawn(folder, *name, **output):
    """The canvas of the last chart of that name: a query's, if the model has one too."""
    gallery = Gallery(FinishedRun(folder), Output(**output))
    chart = [chart for _, _, chart in gallery.every_chart() if chart.name == name][-1]
    chart.draw(canvas := Canvas(chart.score))
    return canvas


def report(folder, *arguments):
    return CliRunner().invoke(main, ["report", str(folder), *arguments])


def page(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


def words(markup):
    """What a reader sees of the page, without its charts and tables."""
    body = re.sub(r"<script.*?</script>|</?bdi>", "", markup.partition("<body>")[2], flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def _frame(grid):
    return pd.DataFrame({column["name"]: column["cells"] for column in grid["columns"]})


def grids(markup):
    """The page's tables by title. The list of queries is `Queries`."""
    found = map(json.loads, re.findall(r'<script type="application/json"[^>]*>(.*?)</script>', markup))
    return {grid["title"]: _frame(grid) for grid in (item.get("list", item) for item in found)}


def blocks(markup):
    packed = re.findall(r'<script type="application/gzip">(.*?)</script>', markup)
    return [gzip.decompress(base64.b64decode(block)).decode() for block in packed]


def details(markup, name):
    """A table behind the views of the queries."""
    found = [block["tables"].get(name) for block in map(json.loads, blocks(markup))]
    return pd.concat(map(_frame, filter(None, found)), ignore_index=True)


def pictures(markup, kind):
    return [p[kind] for block in map(json.loads, blocks(markup)) for p in block["pictures"] if kind in p]


def svg_texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def chart_titles(markup):
    """Each chart must also be well-formed XML."""
    charts = re.findall(r'<img class="chart" src="([^"]*)" alt="([^"]*)"', markup)
    charts += [(chart["src"], chart["alt"]) for chart in pictures(markup, "chart")]
    assert all(svg_texts(base64.b64decode(source.partition(",")[2])) for source, _ in charts)
    return [html.unescape(alt).partition(". ")[0] for _, alt in charts]
