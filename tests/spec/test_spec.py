import json
import pickle
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from lime_cli.errors import SpecError
from lime_cli.spec.options import Spec
from lime_cli.spec.plan import make_plan
from lime_cli.spec.schema import json_schema, option_reference
from lime_cli.spec.shapes import Shape

BASE = "data: q.csv\nreferenceData: r.csv\nmodel: m.pkl\n"
SHIPPED = sorted(Path("specs").glob("*.yaml"))


@pytest.fixture
def plan(tmp_path):
    def read(text, *overrides):
        path = tmp_path / "spec.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return make_plan(path, overrides)

    return read


@pytest.fixture
def problems(plan):
    def read(text, *overrides):
        with pytest.raises(SpecError) as caught:
            plan(text, *overrides)
        return [
            (problem.line, problem.message) for problem in pickle.loads(pickle.dumps(caught.value)).problems
        ]

    return read


def test_values_stay_as_they_were_written(plan):
    spec = plan(BASE + "predictedTarget: [NO, 010, 1.50]\nexponentialKernel: 1e-3\nseed: 010").spec
    assert (spec.predicted_target, spec.exponential_kernel, spec.seed) == (["NO", "010", "1.50"], 0.001, 10)


def test_keys_and_keywords_match_in_any_case(plan):
    spec = plan(BASE + "SAMPLESIZE: 50\nScale: LOGODDS\nINPUT: {Variables: x, LEVEL: Nominal}").spec
    assert (spec.sample_size, spec.scale, spec.input[0].level) == (50, "logOdds", "nominal")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spec_saved_on_windows_reads_the_same(plan, encoding):
    text = BASE + "predictedTarget: größer\n"
    assert plan(text.replace("\n", "\r\n").encode(encoding)).spec == plan(text).spec


def test_paths_are_relative_to_the_spec_and_overrides_to_the_working_folder(plan, tmp_path):
    spec = plan(BASE.replace("q.csv", "{path: q.csv, id: key}"), "data=today.csv").spec
    assert (spec.data.path, spec.data.id, spec.model.path) == (
        Path.cwd() / "today.csv",
        "key",
        tmp_path / "m.pkl",
    )


def test_overrides_reach_any_depth(plan):
    overrides = ["INPUT.1.min=0", "data.rows=[3, 4]", "predictedTarget=>50K", "seed=", "gates.minRSquare=0.5"]
    spec = plan(BASE + "seed: 9\ninput: [a, b]", *overrides).spec
    assert (spec.input[1].min, spec.data.rows, spec.predicted_target) == (0, [3, 4], [">50K"])
    assert (spec.seed, spec.gates.min_r_square) == (1, 0.5)


def test_every_problem_is_reported_at_once_with_its_line(problems):
    text = BASE + (
        "samplsize: 10\nseed: x\ndistance:\n  exponentialKernel: 2\nselection: none\nmaxEffects: 3\n"
        "input:\n  - variables: [a]\n    level: intervall\nSeed: 2\nrows: 4\n"
    )
    expected = {
        4: "did you mean sampleSize?",
        5: "whole number",
        6: "at the top level",
        9: "no effect with selection: none",
        12: "did you mean interval?",
        13: "given twice (first on line 5)",
        14: "it goes under data",
    }
    found = problems(text)
    assert [line for line, _ in found] == list(expected)
    assert all(expected[line] in message for line, message in found)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a spec is a mapping"),
        ("data: q.csv\nreferenceData: r.csv", "model is required"),
        ("model: m.pkl\nreferenceData: r.csv", "data is required"),
        ("model: m.pkl\ndata: q.csv", "referenceData is required"),
        (BASE + "input:\n\t- a", "Indent with spaces"),
        (BASE + "predictedTarget: >50K", "put quotes"),
        (BASE + "seed: !!python/object:os.system x", "tag"),
        (BASE + "---\nseed: 1", "second YAML document"),
        (BASE + "minEffects: 3\nmaxEffects: 2", "above maxEffects"),
        (BASE + "minEffects: 3\ninput: [a]", "above the number of inputs"),
        (BASE + "sampleSize: 10\ninput: [a, b, c, d, e, f, g, h, i]", "raise sampleSize"),
        (BASE + "input: [a, a]", "listed twice"),
        (BASE + "input: {variables: a, level: nominal, min: 0}", "only on interval"),
        (BASE + "input: {variables: a, min: 2, max: 1}", "min is above max"),
        (BASE + "input: {variables: a, level: interval}\nincludeMissing: true", "without a nominal input"),
        (BASE + "impute: weightedMean", "needs a weight"),
        (BASE + "exponentialKernel: nan", "finite"),
        (BASE + "sampleSize: 1000000000", "2000000"),
        (
            BASE + "sampleSize: 2000000\ninput: [" + ",".join(f"x{n}" for n in range(60)) + "]",
            "at most 1,666,666",
        ),
        (BASE + "input: [" + ",".join(f"x{n}" for n in range(2001)) + "]", "the limit is 2,000"),
        (BASE + "input: " + "[" * 25 + "]" * 25, "nested at most"),
        (BASE + "# " + "x" * 1_000_000, "at most 1,000,000 bytes"),
        ("a: &a [1]\nb: [" + "*a," * 101 + "]", "at most 100 aliases"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30)),
            "100,000",
        ),
        ("a: &a [*a]", "no earlier anchor"),
        (b"model: caf\xe9.pkl", "UTF-8"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_fault_is_named(problems, text, message):
    assert any(message in found for _, found in problems(text))


def test_a_misspelt_key_is_not_also_reported_as_missing(problems):
    assert problems("data: q\nrefrenceData: r\nmodle: m") == [
        (2, "unknown key refrenceData; did you mean referenceData?"),
        (3, "unknown key modle; did you mean model?"),
    ]


def _keys(shape):
    for name, inner in (shape.item or shape.entry or shape).keys.items():
        yield name
        yield from inner.keywords
        yield from _keys(inner)


WORDS = st.sampled_from([*dict.fromkeys(_keys(Shape.of(Spec))), "0", "1", "-3", "0.5", "true", "", "a"])
VALUES = st.recursive(
    WORDS | st.none() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
OVERRIDES = st.builds(lambda parts, value: f"{'.'.join(parts)}={value}", st.lists(WORDS, max_size=3), VALUES)
KEYS = st.sampled_from(list(Shape.of(Spec).keys))


def _outcome(read):
    try:
        return make_plan(read().resolved()).spec == read().spec
    except SpecError as error:
        return all(problem.message for problem in error.problems)


@settings(max_examples=400)
@given(extra=st.dictionaries(KEYS, VALUES, max_size=2), overrides=st.lists(OVERRIDES, max_size=1))
def test_any_structure_gives_a_plan_or_problems(plan, extra, overrides):
    assert _outcome(lambda: plan(yaml.safe_dump(yaml.safe_load(BASE) | extra), *overrides))


@settings(max_examples=200)
@given(noise=st.binary(max_size=20) | st.text(":-[]{}&*!|>'\"%#?, \n\ta1", max_size=20).map(str.encode))
def test_any_bytes_give_a_plan_or_problems(plan, noise):
    assert _outcome(lambda: plan(BASE.encode() + b"input: " + noise))


def test_the_schema_and_the_option_reference_are_current():
    assert json.loads(Path("specs/schema.json").read_text()) == json_schema(), "run `make docs`"
    assert Path("docs/options.md").read_text() == option_reference(), "run `make docs`"


@pytest.mark.parametrize("path", SHIPPED, ids=str)
def test_a_shipped_spec_names_the_schema_and_meets_it(path):
    assert path.read_text().startswith("# yaml-language-server: $schema=schema.json\n")
    jsonschema.validate(yaml.safe_load(path.read_text()), json_schema())
    make_plan(path)


@pytest.mark.parametrize(
    "extra", [{"samplSize": 5}, {"sampling": "latin"}, {"data": {"path": "q", "row": 1}}]
)
def test_the_schema_refuses_a_wrong_key_or_keyword(extra):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(BASE) | extra, json_schema())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_pasted_spec_reads_like_a_typed_one(plan, encoding):
    typed = BASE + "input:\n  - variables: [a, b]  # two\ngates:\n  minRows: 3 \n"
    for pasted in (typed.replace(" ", "\xa0"), f"\n```yaml\n{typed}```\n", typed.replace(": ", ": \u200b")):
        assert plan(pasted.encode(encoding)).spec == plan(typed).spec


def test_a_no_break_space_in_a_name_is_kept(plan):
    assert (
        plan(BASE + 'input: [net\xa0pay, "a,\xa0b"]').resolved()["input"]
        == plan(BASE + 'input: ["net\\_pay", "a,\\_b"]').resolved()["input"]
    )


def test_a_code_fence_among_prose_is_named(plan):
    with pytest.raises(SpecError, match=r"2\D+Markdown code fence"):
        plan(f"Try this\n```yaml\n{BASE}```\nGood luck")
