"""Install lime-cli as a user would, in a fresh environment outside the checkout, and run it there.

`python -m tests.installing CHECK...` needs only the standard library.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1].resolve()
CORE_SPECS = ("network", "forest", "three-class", "regression", "one-input", "dependence", "text")


class Environment:
    def __init__(self, folder):
        self.folder = Path(folder)
        venv.create(self.folder / "venv", with_pip=True)

    def call(self, program, *arguments, **options):
        options = {"cwd": self.folder, "check": True} | options
        return subprocess.run([self.folder / "venv/bin" / program, *arguments], **options)

    def install(self, *requirements):
        self.call("pip", "install", "--quiet", *requirements)

    def wheel(self):
        self.call("pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", "wheels", ROOT)
        return next(self.folder.glob("wheels/*.whl")).as_uri()

    def use(self, has_extras):
        for name in ("specs", "sample_data"):
            shutil.copytree(ROOT / name, self.folder / name, ignore=shutil.ignore_patterns("generated"))
        self.call("python", "-m", "sample_data.build")
        for name in [path.stem for path in ROOT.glob("specs/*.yaml")] if has_extras else CORE_SPECS:
            self.call("lime-cli", "run", f"specs/{name}.yaml", "--out", name, "--quiet")
            assert (self.folder / name / "run.json").exists()
        report = self.call("lime-cli", "report", "network", check=False, capture_output=True, text=True)
        if has_extras:
            assert (self.folder / "network/report.html").exists(), report.stderr
        else:
            assert (report.returncode, "'report' extra" in report.stderr) == (3, True), report.stderr


def lowest_versions():
    """Each dependency, held to the release series of its lower bound."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    bounds = (re.fullmatch(r"(.+)>=([\d.]+)", requirement) for group in groups for requirement in group)
    return [f"{bound[1]}=={bound[2]}{'' if '.' in bound[2] else '.0'}.*" for bound in bounds if bound]


def check(name, environment):
    if name == "oldest":
        environment.install(f"lime-cli[dev] @ {environment.wheel()}", *lowest_versions())
        environment.call("pytest", "-q", "-n", "2", "--dist", "loadfile", cwd=ROOT)
        return
    source, extras = name.split("-")
    # Older releases of pip take a URL only with a host.
    location = environment.wheel() if source == "wheel" else f"git+file://localhost{ROOT}"
    environment.install(f"lime-cli{'[all]' if extras == 'all' else ''} @ {location}")
    environment.use(has_extras=extras == "all")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            check(name, Environment(folder))
        print(f"{name}: passed")  # noqa: T201
