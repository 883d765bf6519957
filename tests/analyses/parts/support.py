import pandas as pd

import lime_cli


def explain_texts(texts, model, **spec):
    data = texts if isinstance(texts, pd.DataFrame) else pd.DataFrame({"text": texts})
    group = {"variables": "text", "level": "text"}
    return lime_cli.run({"data": data, "model": model, "input": group, "nThreads": 1, **spec})


def explain_images(data, model, image=None, **spec):
    group = {"variables": "file", "level": "image", "image": image or {}}
    return lime_cli.run(
        {"data": data, "model": model, "input": group, "nThreads": 1, "sampleSize": 600, **spec}
    )


def effects(result, query="1"):
    """The estimate of each word or region."""
    rows = result["parameter_estimates"]
    return rows[(rows["QueryID"] == query) & (rows["Level"] != "")].set_index("Level")["Estimate"]


def selected(result, query="1"):
    return {level: value for level, value in effects(result, query).items() if value}


def planted(weights):
    """A model that adds the weight of each of these words that a text holds."""
    return lambda frame: [
        0.1 + sum(w for word, w in weights.items() if word in text) for text in frame["text"]
    ]
