"""Classifiers of real text and real photographs that come with the libraries, and lime's view of them."""

import contextlib
import inspect
import io
import time
import warnings

import numpy as np
import pandas as pd
from lime.lime_image import LimeImageExplainer
from lime.lime_text import LimeTextExplainer
from PIL import Image
from scipy import signal, stats
from skimage import data
from sklearn.neural_network import MLPClassifier

from lime_cli.analyses.lime.sampling.image import superpixels
from lime_cli.tables import region_level


class Timed:
    """A model as a function, which therefore has no fast path."""

    seconds = 0.0  # spent in all of them: a run works on a copy of its model

    def __init__(self, function):
        self.function = function

    def __call__(self, inputs):
        start = time.process_time()
        result = self.function(inputs)
        Timed.seconds += time.process_time() - start
        return result


def documents():
    """The prose of SciPy's docstrings, and whether each is about statistics or about signals."""
    members = [
        (getattr(package, name), package is stats) for package in (stats, signal) for name in package.__all__
    ]
    found = {inspect.getdoc(member): int(label) for member, label in members if inspect.isfunction(member)}
    return list(found), list(found.values())


def faces():
    """200 grey photographs of 25 x 25 pixels, the first 100 of faces, and a network that tells which."""
    pictures = np.rint(255 * data.lfw_subset()).astype(np.uint8)
    return pictures, network(pictures.reshape(200, -1) / 255, np.arange(200) < 100)


def network(inputs, labels):
    with warnings.catch_warnings(action="ignore"):
        return MLPClassifier((32,), alpha=1, max_iter=80, random_state=0).fit(inputs, np.asarray(labels, int))


def saved(pictures, folder):
    """A table with the path of each picture."""
    paths = [str(folder / f"{number}.png") for number in range(len(pictures))]
    for path, picture in zip(paths, pictures, strict=True):
        Image.fromarray(picture).save(path)
    return pd.DataFrame({"file": paths})


def lime_words(text, predict, samples):
    explainer = LimeTextExplainer(random_state=0, feature_selection="none")
    return pd.Series(dict(explainer.explain_instance(text, predict, num_samples=samples).as_list()))


def lime_regions(picture, predict, samples, segments):
    """On our superpixels, which are also far quicker to find than lime's own. `predict` gets RGB arrays."""
    with contextlib.redirect_stderr(io.StringIO()):
        found = LimeImageExplainer(random_state=0, feature_selection="none").explain_instance(
            picture,
            predict,
            top_labels=None,
            num_samples=samples,
            batch_size=100,
            segmentation_fn=lambda image: superpixels(image, segments),
        )
    return pd.Series({region_level(number + 1): weight for number, weight in found.local_exp[1]})


def leading(effects, count=5):
    return set(effects.abs().nlargest(count).index)
