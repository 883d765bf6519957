"""Text and images against the `lime` package, on one core: python -m tests.benchmarks.parts"""

import re
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from skimage import data
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import lime_cli
from tests.analyses.parts import real
from tests.analyses.parts.real import Timed

TEXT_SAMPLES, IMAGE_SAMPLES = 5000, 1000  # lime's defaults
HEADINGS = [
    "Case",
    "lime, ms",
    "lime-cli, ms",
    "Times as fast",
    "Model's own share",
    "Same top 5",
    "Correlation",
]


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def compare(case, spec, peer):
    """`peer` holds lime's effects for each query, and its seconds. Our time is that of the whole run."""
    Timed.seconds = 0
    result, ours = timed(lambda: lime_cli.run({"predictedTarget": 1, "nThreads": 1, **spec}))
    estimates = result["parameter_estimates"].query("Level != ''").groupby("QueryID", sort=False)
    pairs = [
        (rows.set_index("Level")["Estimate"], theirs)
        for (_, rows), theirs in zip(estimates, peer[0], strict=True)
    ]
    model = spec["model"]
    return [
        case,
        f"{1000 * peer[1] / len(pairs):.0f}",
        f"{1000 * ours / len(pairs):.0f}",
        f"{peer[1] / ours:.1f}",
        f"{Timed.seconds / ours:.0%}" if isinstance(model, Timed) else "",
        f"{np.mean([len(real.leading(a) & real.leading(b)) for a, b in pairs]):.1f}",
        f"{np.mean([a.corr(b) for a, b in pairs]):.3f}",
    ]


def text_cases(grams, words, count):
    documents, labels = real.documents()
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, grams)), LogisticRegression(C=10)).fit(
        documents, labels
    )
    openings = [re.match(rf"(\W*\w+\b){{{words}}}", document) for document in documents]
    texts = [found[0] for found in openings if found][:count]
    peer = timed(lambda: [real.lime_words(text, model.predict_proba, TEXT_SAMPLES) for text in texts])
    spec = {"data": pd.DataFrame({"text": texts}), "input": {"variables": "text", "level": "text"}}
    case = f"{words} words, TF-IDF of {'words' if grams == 1 else 'words and pairs'}"
    yield compare(f"{case}, as a pipeline", {**spec, "model": model}, peer)
    function = Timed(lambda frame: model.predict_proba(frame["text"].tolist()))
    yield compare(f"{case}, as a function", {**spec, "model": function}, peer)


def image_case(case, pictures, predict, model, **options):
    with tempfile.TemporaryDirectory() as folder:
        files = real.saved(pictures, Path(folder))
        peer = timed(lambda: [real.lime_regions(picture, predict, IMAGE_SAMPLES, 50) for picture in pictures])
        group = {"variables": "file", "level": "image", "image": options}
        return compare(
            case, {"data": files, "model": model, "input": group, "sampleSize": IMAGE_SAMPLES}, peer
        )


def face_case():
    pictures, model = real.faces()

    def predict(images):
        return model.predict_proba(images[..., 0].reshape(len(images), -1) / 255)

    return image_case("25 x 25 grey, a network on flat pixels", pictures[:20], predict, model, maxValue=1)


def photo_case(side, count):
    """Is it a piece of the photograph of a cat, or of the one of a cup?"""
    generator = np.random.default_rng(0)
    corners = generator.integers(300 - side, size=(100, 2))
    crops = np.array(
        [photo[y : y + side, x : x + side] for photo in (data.chelsea(), data.coffee()) for y, x in corners]
    )

    def features(images):
        return images[:, :: side // 32, :: side // 32].reshape(len(images), -1) / 255 - 0.5

    model = real.network(features(crops), np.arange(200) < 100)

    def predict(images):
        return model.predict_proba(features(images))

    return image_case(f"{side} x {side} RGB, a function of arrays", crops[:count], predict, Timed(predict))


def show(title, rows):
    print(f"### {title}\n\n{tabulate(rows, HEADINGS, 'github', disable_numparse=True)}\n", flush=True)


def main():
    list(text_cases(1, 5, 1)), photo_case(32, 1)  # neither side pays for its imports
    sizes = [(1, 30, 30), (1, 150, 20), (2, 150, 15), (1, 600, 6)]
    show(
        f"Text: CPU time a query, {TEXT_SAMPLES} samples",
        [row for size in sizes for row in text_cases(*size)],
    )
    show(
        f"Images: CPU time a query, {IMAGE_SAMPLES} samples",
        [face_case(), photo_case(64, 20), photo_case(224, 5)],
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
