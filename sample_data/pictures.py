"""Draw the README's pictures from the shipped specs: `python -m sample_data.pictures`."""

from __future__ import annotations

import tempfile
from pathlib import Path

from PIL import Image

import lime_cli

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"
# For each picture: the spec, what to set in it, and the charts that stand side by side.
PICTURES = {
    "explanation": (
        "network.yaml",
        ["partialDependence.variables=[DELINQ]", "whatIf.variables=[DELINQ]", "whatIf.goal.below=0.3"],
        ["query-15/contributions", "query-15/ice.DELINQ"],
    ),
    "local-fit": ("one-input.yaml", [], ["query-12/local-fit.hours", "query-12/sweep-errors"]),
}


def side_by_side(charts: list[Image.Image], gap: int = 40) -> Image.Image:
    size = sum(chart.width + gap for chart in charts) - gap, max(chart.height for chart in charts)
    sheet, left = Image.new("RGB", size, "white"), 0
    for chart in charts:
        sheet.paste(chart, (left, 0))
        left += chart.width + gap
    return sheet


def draw(name: str, spec: str, overrides: list[str], charts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        lime_cli.run(ROOT / "specs" / spec, [*overrides, "output.plots=png"], folder)
        sheet = side_by_side([Image.open(Path(folder, "plots", f"{chart}.png")) for chart in charts])
    sheet.quantize(method=Image.Quantize.MAXCOVERAGE).save(IMAGES / f"{name}.png", optimize=True)
    print(f"Wrote {IMAGES / name}.png")


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    for name, picture in PICTURES.items():
        draw(name, *picture)
