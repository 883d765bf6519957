"""The manual's recipes, run as they are printed. `make check-recipes` adds those with large downloads."""

import json
import os
import re
import runpy
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import urlopen

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import lime_cli
from lime_cli.models import outages

DOCS = Path(__file__).parents[1] / "docs"
heavy = pytest.mark.skipif(not os.environ.get("CHECK_RECIPES"), reason="run by make check-recipes")
_random = np.random.default_rng(0)
LOANS = pd.DataFrame(_random.normal(size=(200, 2)), columns=["LOAN", "DEBTINC"]).assign(
    JOB=_random.choice(["Office", "Sales"], 200), NAME="private"
)


def blocks(page, heading):
    """The code under a heading, by language."""
    section = (DOCS / page).read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return dict(re.findall(r"^```(\w+)\n(.*?)^```", section, re.DOTALL | re.MULTILINE))


@pytest.fixture
def save_recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", f"127.0.0.1,{os.environ.get('no_proxy', '')}")
    LOANS.to_csv("loans.csv", index=False)
    LOANS[:3].to_csv("applications.csv", index=False)

    def save(heading):
        code = blocks("recipes.md", heading)
        Path(code["py"].split()[1]).write_text(code["py"])
        Path("spec.yaml").write_text(code.get("yaml") or code["yml"])

    return save


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def estimates(result, by="Variable"):
    return result["parameter_estimates"].groupby(by)["Estimate"].mean()


def test_an_endpoint_is_explained_through_its_busy_spells(save_recipe, monkeypatch):
    requests = []

    class Mock(BaseHTTPRequestHandler):
        def do_POST(self):
            rows = pd.DataFrame(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            requests.append(rows)
            self.send_response(503 if len(requests) % 5 < 3 else 200)
            self.end_headers()
            self.wfile.write(json.dumps({"scores": list(2 * rows["LOAN"] - rows["DEBTINC"])}).encode())

    save_recipe("An HTTP endpoint")
    monkeypatch.setattr(outages, "time", SimpleNamespace(sleep=lambda seconds: None))
    with serving(Mock) as address:
        monkeypatch.setenv("SCORING_URL", address)
        result = lime_cli.run("spec.yaml")
        with pytest.raises(outages.OutageError, match="503"):
            lime_cli.run("spec.yaml", ["model.retries=0"])
    assert estimates(result)[["LOAN", "DEBTINC"]].tolist() == pytest.approx([2, -1])
    assert result["rejected_rows"].empty
    assert max(map(len, requests)) == 1000 and not any("NAME" in rows for rows in requests)


def test_the_service_answers_several_callers_as_a_run_would(save_recipe):
    save_recipe("A web service")
    inputs = LOANS[["LOAN", "DEBTINC"]]
    joblib.dump(model := LogisticRegression().fit(inputs, (inputs["LOAN"] > 0).astype(int)), "model.joblib")
    with serving(runpy.run_path("service.py")["Handler"]) as address:

        def post(rows):
            with urlopen(address, json.dumps(rows).encode(), timeout=60) as response:
                return json.load(response)

        with ThreadPoolExecutor(3) as pool:
            replies = list(pool.map(post, ([row] for row in inputs[:3].to_dict("records"))))
        for nonsense in ([{"LOAN": 1}], [{"LOAN": "much", "DEBTINC": 1}], "text", 7):
            with pytest.raises(HTTPError, match="400"):
                post(nonsense)
    scores = [reply["explainer_fidelity"][0]["ModelPrediction"] for reply in replies]
    assert scores == pytest.approx(model.predict_proba(inputs[:3])[:, 1])
    expected = lime_cli.run("spec.yaml", ["data=applications.csv"])["parameter_estimates"]["Estimate"]
    found = [row["Estimate"] for reply in replies for row in reply["parameter_estimates"]]
    assert found == pytest.approx(expected.tolist())


@heavy
def test_a_pytorch_network_gives_its_own_coefficients(save_recipe):
    import torch

    save_recipe("PyTorch")
    # One unit is always on, so the log-odds are 2 LOAN - DEBTINC.
    first, last = torch.zeros(16, 2), torch.zeros(1, 16)
    first[0], last[0, 0] = torch.tensor([2.0, -1.0]), 1
    weights = {"0.weight": first, "0.bias": torch.full((16,), 30.0), "2.weight": last}
    torch.save(weights | {"2.bias": torch.tensor([-30.0])}, "weights.pt")
    found = estimates(lime_cli.run("spec.yaml", ["scale=logOdds"]))
    assert found[["LOAN", "DEBTINC"]].tolist() == pytest.approx([2, -1], rel=1e-3)


@heavy
def test_a_text_classifier_blames_the_harsh_word(save_recipe):
    from transformers import pipeline

    save_recipe("A Hugging Face text classifier")
    review = "We saw the film on Sunday and the plot was dreadful from start to end"
    pd.DataFrame({"REVIEW": [review]}).to_csv("reviews.csv", index=False)
    result = lime_cli.run("spec.yaml")
    (own,) = pipeline(
        model="distilbert/distilbert-base-uncased-finetuned-sst-2-english", task="sentiment-analysis"
    )(review)
    assert (own["label"], own["score"]) == (
        "NEGATIVE",
        pytest.approx(result["explainer_fidelity"]["ModelPrediction"][0], abs=1e-5),
    )
    assert estimates(result, "Level").drop("").idxmax() == "dreadful"


@heavy
def test_an_image_network_looks_at_the_cup(save_recipe):
    from PIL import Image
    from skimage import data

    save_recipe("An image network")
    Image.fromarray(data.coffee()).save("coffee.png")
    Path("photos.csv").write_text("FILE\ncoffee.png\n")
    result = lime_cli.run("spec.yaml")
    assert result["explainer_fidelity"]["ModelPrediction"][0] > 0.5
    leading = estimates(result, "Level").drop("").idxmax()
    _, _, left, top, right, bottom, _ = result["regions"].set_index(result["regions"].iloc[:, 1]).loc[leading]
    assert left < 135 and right > 80 and top < 110 and bottom > 55  # it meets the coffee in the cup


@heavy
def test_the_github_workflow_passes_actionlint():
    workflow = blocks("nightly.md", "GitHub Actions")["yml"]
    checked = subprocess.run(["actionlint", "-"], input=workflow, text=True, capture_output=True)
    assert (checked.returncode, checked.stdout) == (0, "")
