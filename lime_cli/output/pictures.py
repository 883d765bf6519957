"""The plots and the report of a run, drawn from its folder alone."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from lime_cli.errors import import_extra
from lime_cli.output.folder import FinishedRun
from lime_cli.spec.outputs import Output

PLOTS, REPORT = "plots", "report.html"


def check_libraries(output: Output) -> None:
    """A run calls this first, so that it does not fail for want of them once its work is done."""
    if output.plots or output.report:
        require_report_extra("Drawing plots or a report")


def require_report_extra(purpose: str) -> None:
    for module in ("matplotlib", "jinja2"):
        import_extra(module, "report", purpose)


def write_pictures(
    run: FinishedRun, destination: Path, output: Output, note: Callable[[str], None] = lambda _: None
) -> list[Path]:
    """Write what `output` asks for into `destination`, and return the files."""
    if not (output.plots or output.report):
        return []
    from lime_cli.output.plots.files import write_plots
    from lime_cli.output.plots.gallery import Gallery
    from lime_cli.output.report.views import report_page

    gallery = Gallery(run, output)
    written: list[Path] = []
    if gallery.absent:  # by count, because ids may identify people
        note(f"The run did not explain {len(gallery.absent)} of the ids in output.queries.")
    if output.plots:
        formats = ["png", "svg"] if output.plots is True else list(dict.fromkeys(output.plots))
        written += write_plots(gallery, destination / PLOTS, formats)
    if output.report:
        written.append(destination / REPORT)
        shown = gallery if output.report_values else Gallery(run, output, shows_values=False)
        written[-1].write_bytes(report_page(shown).encode())
    return written


def report_bytes(run: FinishedRun, output: Output, is_extract: bool = False) -> bytes:
    from lime_cli.output.plots.gallery import Gallery
    from lime_cli.output.report.views import report_page

    return report_page(Gallery(run, output, output.report_values), is_extract).encode()
