"""What the readers hand over, as a model sees it in a whole run."""

import numpy as np
import pandas as pd
import pytest

import lime_cli

LOANS = pd.DataFrame({"x": np.arange(40) / 8, "opened": pd.date_range("2024-01-13", periods=40, freq="9D")})


def by_month(frame):
    return frame["x"] + frame["opened"].dt.month


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d%b%Y"])
def test_a_date_column_reaches_the_model_as_dates(save, spelling):
    path = str(save(LOANS.to_csv(index=False, date_format=spelling, sep=";", decimal=",")))
    spec = {"data": {"path": path, "rows": [1, 30]}, "referenceData": path, "model": by_month, "input": ["x"]}
    assert lime_cli.run(spec)["explainer_fidelity"]["ModelPrediction"].tolist() == [1, 29 / 8 + 9]


def test_a_header_alone_gives_empty_tables(save):
    spec = {"data": str(save("x,opened\n")), "referenceData": LOANS, "model": by_month, "input": ["x"]}
    tables = lime_cli.run(spec)
    assert tables["explainer_fidelity"].empty and "QueryID" in tables["parameter_estimates"]


@pytest.mark.parametrize(
    ("known", "asked", "hours"),
    [
        (["+01:00", "+02:00"], ["+01:00", "+02:00"], [8, 7]),
        (["+01:00", "+02:00"], ["+02:00"], [7]),
        (["+01:00"], ["+01:00", "+02:00"], [9, 8]),
        (["Z", ""], ["", "+02:00"], [9, 7]),
        ([""], ["+02:00"], [9]),
    ],
)
@pytest.mark.parametrize("inputs", [["x"], ["x", "at"]])
def test_timestamps_take_the_zone_of_the_reference_data(save, known, asked, hours, inputs):
    def file(offsets, name):
        lines = (f"{n}.5,2024-03-{n + 10}T09:00:00{offset}\n" for n, offset in enumerate(offsets))
        return str(save("x,at\n" + "".join(lines), name))

    spec = {"data": file(asked, "q.csv"), "referenceData": file(known * 5, "r.csv"), "input": inputs}
    result = lime_cli.run(spec | {"model": lambda frame: frame["at"].dt.hour, "partialDependence": {}})
    assert result["explainer_fidelity"]["ModelPrediction"].tolist() == hours
