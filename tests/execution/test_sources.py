"""Whole runs on folders, globs, standard input and a part of the reference data."""

import pytest

import lime_cli
from tests.execution.support import invoke, tables
from tests.invoking import invoke as invoke_with


@pytest.mark.parametrize("pattern", ["lake", "lake/*/*.parquet"])
def test_a_folder_gives_the_tables_of_one_file_and_replays(project, pattern):
    pytest.importorskip("pyarrow")
    project.run(out=project.folder / "from-file")
    project.data.assign(half=project.data["serial"] // 32).to_parquet(
        project.folder / "lake", partition_cols=["half"]
    )
    assert project.run(setting := f"data={project.folder / pattern}").exit_code == 0
    assert tables(project.out) == tables(project.folder / "from-file")
    assert invoke("replay", project.out, "--query", "C0040").exit_code == 0
    assert "note" not in invoke("validate", project.spec, "--set", setting).output


def test_results_may_not_go_into_the_folder_that_is_read(project):
    ran = project.run(f"data={project.folder}")
    assert ran.exit_code == 2 and "the results would become part of" in ran.output


def test_standard_input_gives_the_tables_of_a_file_and_replays(project):
    project.run(out=project.folder / "from-file")
    piped = project.data.to_json(orient="records", lines=True)
    assert invoke_with(*project.arguments("data=-"), input=piped).exit_code == 0
    assert tables(project.out) == tables(project.folder / "from-file")
    assert invoke_with("replay", project.out, "--query", "C0040", input=piped).exit_code == 0


def test_where_on_the_reference_equals_a_file_of_those_rows_and_is_withheld(project):
    chosen = project.data[project.data["serial"] >= 30]
    chosen.to_csv(project.folder / "chosen.csv", index=False)
    project.run(f"referenceData={project.folder / 'chosen.csv'}", out=project.folder / "from-file")
    assert project.run(f"referenceData.where.name=[{', '.join(chosen['name'])}]").exit_code == 0
    assert tables(project.out).items() >= tables(project.folder / "from-file").items()
    assert "Secret" not in str(project.record) and project.record["withheld"] == ["referenceData.where"]
    assert invoke("replay", project.out, "--query", "C0040").exit_code == 0


def test_curves_of_chosen_reference_rows_are_numbered_as_in_the_file(project):
    settings = "referenceData.where.serial={min: 60}", "partialDependence={variables: a}"
    assert set(lime_cli.run(project.spec, settings)["ice_rows"]["Row"]) == {61, 62, 63, 64}
