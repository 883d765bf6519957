import numpy as np
import pandas as pd
import pytest

from tests.output.pictures.support import QUERY, REFERENCE, linear, report, run

pytest.importorskip("matplotlib")

SCRIPT = "<script>document.title='x'</script>"
AWKWARD_IDS = [f"../../{SCRIPT}", "顧客\x1b[31m" + "x" * 500]
AWKWARD_NAMES = {"debt": "$10_$20 <b>&", "years": "勤続年数_" + "very_long_" * 12}


@pytest.fixture(scope="session")
def full_run(tmp_path_factory):
    """One query with every analysis."""
    return run(
        tmp_path_factory.mktemp("full"),
        exponentialKernel=2,
        partialDependence={"variables": ["debt", "area", ["debt", "area"]], "nBins": 6},
        whatIf={"variables": ["debt", "area"], "goal": {"below": 18}, "nBins": 8},
        reasons={"direction": "up", "text": {"debt": "Too much debt"}},
        diagnostics={"kernelSweep": [0.5, 2]},
        output={"report": True, "plots": ["svg"]},
    )


def bent(rows):
    """Straight, but for a zigzag beyond a debt of 100."""
    return linear(rows) + np.where(rows["debt"] > 100, 50 * np.sin(9 * rows["debt"]), 0)


@pytest.fixture(scope="session")
def batch_run(tmp_path_factory):
    """Forty queries, of which 007 and 021 fit badly and 039 is rejected."""
    queries = REFERENCE.head(40).assign(id=[f"{number:03}" for number in range(40)]).astype({"debt": object})
    queries.loc[[7, 21], "debt"], queries.loc[39, "debt"] = 200, "many"
    keys = {"data": {"path": queries, "id": "id"}, "model": bent, "gates": {"minRSquare": 0.9}}
    folder = run(tmp_path_factory.mktemp("batch"), exponentialKernel=1, **keys)
    assert report(folder).exit_code == 0
    return folder


@pytest.fixture(scope="session")
def awkward_run(tmp_path_factory):
    """Markup, dollar signs, control codes, other scripts and great length wherever users' text can stand."""
    queries = pd.concat([QUERY, QUERY, QUERY.assign(debt="<img src=x>")]).assign(id=[*AWKWARD_IDS, "<hr>"])
    plain = {awkward: name for name, awkward in AWKWARD_NAMES.items()}
    return run(
        tmp_path_factory.mktemp("awkward") / "inner" / "run",
        data={"path": queries.rename(columns=AWKWARD_NAMES), "id": "id"},
        referenceData=REFERENCE.rename(columns=AWKWARD_NAMES),
        model=lambda rows: linear(rows.rename(columns=plain)),
        predictedTarget='"><i>risk',
        whatIf={"variables": [AWKWARD_NAMES["debt"]], "goal": {"below": 18}, "nBins": 5},
        reasons={"direction": "up", "text": {"area": SCRIPT}},
        output={"report": True, "plots": ["svg"]},
    )
