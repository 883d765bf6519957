import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from lime_cli.analyses.lime.sampling.text import Words
from lime_cli.errors import SpecError
from lime_cli.models.adapters.estimators import adapt
from lime_cli.models.fast.word_counts import choose_text_scorer
from lime_cli.models.scorer import ModelScorer
from lime_cli.output.console.explanations import of_queries
from lime_cli.output.shading import shaded_words
from lime_cli.rows import Rows
from sample_data import messages
from tests.analyses.parts import real
from tests.analyses.parts.support import effects, explain_texts, planted, selected

WEIGHTS = {"awful": 0.5, "अच्छी": -0.2, "slow": 0.001}
TRAINING = messages.generate(200, seed=1)


def filler(count):
    return " ".join(f"w{number}" for number in range(count))


@pytest.mark.parametrize("count", [2, 40, 300, 10_000])
def test_planted_words_are_recovered_exactly(count):
    result = explain_texts([f"awful, {filler(count)} अच्छी slow; awful"], planted(WEIGHTS))
    assert selected(result) == pytest.approx(WEIGHTS, abs=1e-9)
    (fidelity,) = result["explainer_fidelity"].itertuples()
    assert fidelity.ExplainerPrediction == pytest.approx(0.401)
    assert fidelity.ProbeRMSE < 1e-9
    assert fidelity.Flags == ("terms screened" if count == 10_000 else "")


def test_screened_words_do_not_take_the_credit_of_those_left_out():
    def model(frame):
        return [0.001 * len(text.split()) + ("awful" in text) for text in frame["text"]]

    result = explain_texts([f"awful {filler(999)}"], model, sampleSize=500)
    assert selected(result) == pytest.approx({"awful": 1, "(other)": 1})


def test_texts_of_no_word_and_of_one():
    result = explain_texts(pd.DataFrame({"text": ["", None, "?!", "awful"], "n": 1}), planted(WEIGHTS))
    fidelity = result["explainer_fidelity"]
    assert fidelity["ExplainerPrediction"].tolist() == pytest.approx([0.1, 0.1, 0.1, 0.6])
    assert fidelity["Flags"].str.contains("no words").tolist() == [True, True, True, False]
    assert selected(result, "4") == pytest.approx({"awful": 0.5})


def test_a_short_text_is_enumerated_and_other_columns_keep_their_values():
    def model(frame):
        return frame["text"].str.len() * frame["stars"]

    data = pd.DataFrame({"text": ["No, no!\n No"], "stars": 3})
    samples = explain_texts(data, model, diagnostics={"samples": True})["samples"]
    assert samples["text"].tolist() == ["No, no!\n No", ", no!\n ", "No, !\n No", ", !\n "]
    assert samples["PartsOn"].tolist() == ["b11", "b01", "b10", "b00"]
    assert samples["Prediction"].tolist() == [33, 21, 27, 15]
    distances = np.array([0, 1 - 0.5**0.5, 1 - 0.5**0.5, 1])
    lime_kernel = np.sqrt(np.exp(-((100 * distances) ** 2) / 25**2))
    assert samples["Weight"].tolist() == pytest.approx(lime_kernel * [1, 0.5, 0.5, 1])


def interacting(frame):
    return [float("w1 " in text and "w2 " in text) + ("w3 " in text) ** 2 / 2 for text in frame["text"]]


def test_sampling_tends_to_the_enumeration_within_its_standard_errors():
    exact, drawn = (
        explain_texts([filler(12)], interacting, sampleSize=size, selection="none")["parameter_estimates"]
        for size in (4096, 4095)
    )
    assert not exact["StdErr"].any()
    assert 0.3 < ((drawn["Estimate"] - exact["Estimate"]) / drawn["StdErr"]).std() < 2


def test_an_answer_depends_on_the_seed_and_not_on_other_rows():
    text, spec = filler(20), {"sampleSize": 300}
    alone = effects(explain_texts([text], interacting, **spec))
    assert alone.equals(effects(explain_texts(["x", filler(30), text[::-1], text], interacting, **spec), "4"))
    assert not alone.equals(effects(explain_texts([text], interacting, seed=2, **spec)))


def test_the_sweep_narrows_the_gap_at_the_query():
    def model(frame):
        return (frame["text"].str.len() / 70) ** 4

    sweep = {"kernelSweep": [0.25, 0.05]}
    result = explain_texts([filler(20)], model, exponentialKernel="auto", diagnostics=sweep)
    gaps = result["kernel_sweep"].groupby("KernelWidth")["PredictionError"].first()
    assert gaps[0.05] < gaps[0.25] / 3
    assert result["explainer_fidelity"]["KernelWidth"].item() == 0.25


def test_an_overlong_text_is_a_rejected_row():
    result = explain_texts(["a " * 500_001, filler(30_000), "awful"], planted(WEIGHTS))
    too_long, too_varied = result["rejected_rows"]["Cause"]
    assert "1,000,000 characters" in too_long
    assert "sampleSize may be at most 3,333" in too_varied


def test_sampling_is_refused():
    with pytest.raises(SpecError, match="sampling has no effect on text"):
        explain_texts(["a"], planted({}), sampling="sobol")


def test_leading_words_agree_with_lime():
    documents, labels = real.documents()
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(documents, labels)
    texts = [document[:300].replace("'", " ") for document in documents[::60]]
    result = explain_texts(texts, model, predictedTarget=1, selection="none")
    for query, text in enumerate(texts, 1):
        ours, theirs = effects(result, str(query)), real.lime_words(text, model.predict_proba, 3000)
        assert real.leading(ours, 2) <= real.leading(theirs, 4)
        assert np.linalg.norm(ours - theirs) < 0.25 * np.linalg.norm(theirs)


def test_a_pipeline_that_takes_a_frame_gives_the_same_answer():
    steps = make_column_transformer((TfidfVectorizer(), "text"))
    data = TRAINING.rename(columns={"MESSAGE": "text"})
    by_name = make_pipeline(steps, LogisticRegression()).fit(data[["text"]], data["KIND"])
    by_list = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(data["text"], data["KIND"])
    found = [effects(explain_texts(data[:1], m, predictedTarget="complaint")) for m in (by_name, by_list)]
    pd.testing.assert_series_equal(*found, atol=1e-9)


@pytest.mark.parametrize(
    "vectorizer",
    [
        CountVectorizer(),
        CountVectorizer(binary=True, lowercase=False, ngram_range=(2, 2)),
        TfidfVectorizer(ngram_range=(1, 3), stop_words="english", sublinear_tf=True, strip_accents="unicode"),
        TfidfVectorizer(use_idf=False, norm="l1", token_pattern=r"\w+", dtype=np.float32),
    ],
)
@pytest.mark.parametrize(
    ("text", "is_counted"),
    [
        ("The agent's answer was rúde, rude and wrong. The agent was a slow-witted one", True),
        ("rude好wrong was the agent", False),
    ],
)
def test_word_counts_score_like_the_pipeline(vectorizer, text, is_counted):
    model = adapt(make_pipeline(vectorizer, LinearSVC(dual=False)).fit(TRAINING["MESSAGE"], TRAINING["KIND"]))
    words = Words("text", text)
    column = words.variants(np.random.default_rng(0).random((200, len(words.levels))) < 0.6)
    rows = Rows((1, 200), {"text": column})
    found = choose_text_scorer(model, [1])[0].score(rows)
    assert ("levels" not in vars(column)) == is_counted
    np.testing.assert_allclose(found, ModelScorer(model, [1]).score(rows), atol=1e-12)


def test_shading_keeps_the_text_and_reads_without_colour():
    text = f"An awful\x1b[2J day,\nअच्छी {filler(200)} end"
    result = explain_texts([text], planted(WEIGHTS))
    pieces = shaded_words(result["texts"], result["parameter_estimates"])
    assert "".join(piece for piece, _ in pieces) == text
    assert {piece: effect for piece, effect in pieces if effect} == pytest.approx(
        {"awful": 0.5, "अच्छी": -0.2}
    )
    shown = of_queries(result)
    assert "[awful +0.50]" in shown and "[अच्छी -0.20]" in shown and " ... " in shown
    assert "\x1b[2J" not in shown


def test_an_emoji_has_its_effect_and_its_removal_joins_no_words():
    model = planted({"😡": 0.8, "bad": 0.1, "badservice": 5})
    found = effects(explain_texts(["bad😡service 👍"], model))
    assert found.to_dict() == pytest.approx({"bad": 0.1, "😡": 0.8, "service": 0, "👍": 0}, abs=1e-9)
