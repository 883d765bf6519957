"""The manual's commands run, its specs are valid, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from lime_cli.cli import main
from lime_cli.flags import FLAGS
from lime_cli.spec.plan import make_plan
from lime_cli.tables import TABLES
from sample_data import build
from tests.invoking import invoke

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, text) for language, text in found if language in languages]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    root = tmp_path_factory.mktemp("checkout")
    for name in ("specs", "sample_data"):
        shutil.copytree(ROOT / name, root / name, ignore=shutil.ignore_patterns("generated"))
    build.build(root / "sample_data/generated")
    return root


def test_the_commands_and_the_python_run(checkout, monkeypatch):
    """In the order of the pages, since one may read a folder that an earlier one wrote."""
    monkeypatch.chdir(checkout)
    examples = [block for page in PAGES for block in blocks(page, "sh", "python")]
    assert len(examples) > 15
    for language, text in examples:
        if language == "python":
            exec(text, {})
            continue
        for line in text.replace("\\\n", " ").splitlines():
            command, _, destination = line.partition(" > ")
            program, *arguments = shlex.split(command, comments=True)
            result = invoke(*arguments)
            assert (program, result.exit_code) == ("lime-cli", 0), f"{line}\n{result.stderr}"
            if destination:
                Path(destination).write_text(result.stdout)


def test_the_readmes_two_commands_work_as_written(checkout, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(checkout / "sample_data/generated/forest.joblib", "model.pkl")
    shutil.copy(checkout / "sample_data/generated/loans.csv", "train.csv")
    _, init, run = blocks(PAGES[0], "text")[0][1].splitlines()
    command, destination = init.split(" > ")
    Path(destination).write_text(invoke(*command.split()[1:]).stdout)
    assert "Explainer Fidelity" in invoke(*run.split()[1:]).stdout


@each_page
def test_the_specs_are_valid(page, tmp_path):
    for _, text in blocks(page, "yaml"):
        is_whole = "model" in yaml.safe_load(text)
        rest = "" if is_whole else "data: q.csv\nreferenceData: r.csv\nmodel: m.pkl\n"
        (tmp_path / "spec.yaml").write_text(rest + text)
        assert make_plan(tmp_path / "spec.yaml").spec.model


@each_page
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]


def test_the_manual_covers_every_page_command_table_and_flag():
    readme, manual = PAGES[0].read_text(), "".join(page.read_text() for page in PAGES)
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert [name for name in (*main.commands, *TABLES, *FLAGS) if f"`{name}" not in manual] == []


def test_the_shell_completes_commands():
    words = {"_LIME_CLI_COMPLETE": "bash_complete", "COMP_WORDS": "lime-cli va", "COMP_CWORD": "1"}
    assert invoke(prog_name="lime-cli", env=words).stdout.strip() == "plain,validate"
