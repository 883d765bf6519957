"""The report in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.pictures.conftest import SCRIPT
from tests.pictures.support import page

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs chromium or google-chrome on PATH")

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync"
# The report allows no script, so the page around its frames does the measuring.
MEASURE = """<script>
onload = () => {
  const frames = [...document.querySelectorAll("iframe")];
  const facts = frames.map(({contentDocument: page, contentWindow: view}) => ({
    spill: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    images: [...page.images].map(image => image.naturalWidth && image.width),
    columns: new Set([...page.images].map(image => image.x)).size,
    requests: view.performance.getEntriesByType("resource").length,
    scripts: page.scripts.length,
    deadLinks: [...page.links].filter(link => !page.querySelector(link.getAttribute("href"))).length,
    text: page.body.innerText,
  }));
  document.body.innerHTML = "<pre></pre>";
  document.body.firstChild.textContent = JSON.stringify(facts);
};
</script>"""


def browse(path, tmp_path, action):
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [
        BROWSER,
        *FLAGS.split(),
        *as_root,
        f"--user-data-dir={tmp_path / 'profile'}",
        action,
        path.as_uri(),
    ]
    return subprocess.run(command, capture_output=True, check=True, encoding="utf-8", timeout=120).stdout


def test_the_report_is_whole_on_a_desktop_and_a_phone(full_run, awkward_run, tmp_path):
    views = [(folder, width) for folder in (full_run, awkward_run) for width in (1280, 360)]
    frames = [
        f'<iframe width="{width}" srcdoc="{html.escape(page(folder))}"></iframe>' for folder, width in views
    ]
    (tmp_path / "frames.html").write_text(
        '<meta charset="utf-8">' + "".join(frames) + MEASURE, encoding="utf-8"
    )
    dump = browse(tmp_path / "frames.html", tmp_path, "--dump-dom")
    facts = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dump, re.DOTALL)[1]))
    for (folder, width), seen in zip(views, facts, strict=True):
        assert [seen[fault] for fault in ("spill", "requests", "scripts", "deadLinks")] == [0, 0, 0, 0]
        assert len(seen["images"]) == page(folder).count("<img") and min(seen["images"]) > 300
        assert seen["columns"] == (2 if width == 1280 else 1)
        assert ("Too much debt" if folder == full_run else SCRIPT) in seen["text"]


def test_the_report_prints_on_a_few_pages(full_run, tmp_path):
    browse(full_run / "report.html", tmp_path, f"--print-to-pdf={tmp_path / 'report.pdf'}")
    assert 2 <= len(re.findall(rb"/Type\s*/Page\b", (tmp_path / "report.pdf").read_bytes())) <= 8
