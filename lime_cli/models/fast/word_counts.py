"""A fast path for a text pipeline: the counts of a text's excerpts, without writing out any excerpt."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.pipeline import make_pipeline

from lime_cli.errors import ModelError
from lime_cli.models.adapters.estimators import adapt_estimator
from lime_cli.models.base import Model, Scorer
from lime_cli.models.fast.steps import Unsupported
from lime_cli.models.foreign import foreign_code
from lime_cli.models.pipelines import flatten
from lime_cli.models.scorer import ModelScorer
from lime_cli.rows import Bools, Excerpts, Floats, Ints, Rows

# With these patterns a token is a whole run of letters, so it cannot depend on what lies beyond a gap.
_PATTERNS = (r"(?u)\b\w\w+\b", r"(?u)\b\w+\b", r"\b\w+\b", r"\w+")
_GAP = re.compile(r"\W+")


def choose_text_scorer(model: Model, outputs: Sequence[int]) -> tuple[Scorer, str]:
    """The scorer, and a sentence that says why."""
    plain, steps = ModelScorer(model, outputs), flatten(model.estimator)
    if len(steps) < 2 or not _is_plain_vectorizer(steps[0]):
        return plain, "There is no fast path, because the first step is no plain vectoriser of words."
    return WordCountScorer(plain, steps), "The vectoriser is known, and every batch is checked against it."


def _is_plain_vectorizer(step: Any) -> bool:
    return (
        type(step) in (CountVectorizer, TfidfVectorizer)
        and (step.input, step.analyzer, step.tokenizer, step.preprocessor) == ("content", "word", None, None)
        and step.token_pattern in _PATTERNS
        and not callable(step.strip_accents)
    )


class WordCountScorer:
    """Leaves to the model whatever it cannot prove that it counts alike."""

    path = "word counts and the later steps' own predict"
    is_quick = False

    def __init__(self, plain: ModelScorer, steps: Sequence[Any]) -> None:
        self.plain, self.vectorizer = plain, steps[0]
        self._predict = adapt_estimator(make_pipeline(*steps[1:])).predict
        self._prepare = self.vectorizer.build_preprocessor()
        self._tokenize = self.vectorizer.build_tokenizer()
        self._stop_words = self.vectorizer.get_stop_words() or ()

    def score(self, rows: Rows) -> Floats:
        (column,) = rows.columns.values()
        if not isinstance(column, Excerpts):
            return self.plain.score(rows)
        try:
            with foreign_code("The fast path failed"):
                scores = np.asarray(self._predict(self._features(column)), dtype=np.float64)
        except ModelError:
            return self.plain.score(rows)
        return scores.reshape(*rows.shape, -1)[..., list(self.plain.outputs)]

    def _features(self, excerpts: Excerpts) -> Any:
        features = self._weighted(self._counts(*self._tokens(excerpts)))
        some = np.linspace(0, len(excerpts.kept) - 1, 3).astype(np.intp)
        expected = self.vectorizer.transform(Excerpts(excerpts.pieces, excerpts.kept[some]).levels)
        if abs(expected - features[some]).max() > 1e-12:
            raise Unsupported("a check found other features than the model's own")
        return features

    def _tokens(self, excerpts: Excerpts) -> tuple[list[str], Bools]:
        """The whole text's tokens, and which of them each excerpt has."""
        pieces = [self._prepare(piece) for piece in excerpts.pieces]
        gaps = [pieces[0] + " ", *pieces[2:-1:2], pieces[-1] + " "]
        # A capital sigma is the one letter whose lower case depends on its neighbours.
        if not all(map(_GAP.fullmatch, gaps)) or "Σ" in "".join(excerpts.pieces):
            raise Unsupported("removing a word could change another")
        found = [
            (token, word)
            for word, piece in enumerate(pieces[1::2])
            for token in self._tokenize(piece)
            if token not in self._stop_words
        ]
        words = np.array([word for _, word in found], np.intp)
        return [token for token, _ in found], excerpts.kept.take(words, axis=1)

    def _counts(self, tokens: list[str], kept: Bools) -> Any:
        shortest, longest = self.vectorizer.ngram_range
        vocabulary = self.vectorizer.vocabulary_
        numbers, words = pd.factorize(np.array(tokens, dtype=object))
        stream = np.broadcast_to(numbers, kept.shape)[kept]  # the excerpts' tokens, one excerpt after another
        rows = np.arange(len(kept), dtype=np.int32).repeat(np.count_nonzero(kept, axis=1))
        grams, names, cells = stream, words, []
        for size in range(1, longest + 1):
            if size > 1:  # each n-gram is a shorter one and the next token
                grams, pairs = pd.factorize(grams[:-1] * len(words) + stream[size - 1 :])
                names = names[pairs // len(words)] + " " + words[pairs % len(words)]
            if size >= shortest:
                columns = np.array([vocabulary.get(name, -1) for name in names.tolist()], np.int32)[grams]
                is_counted = (columns >= 0) & (rows[: len(grams)] == rows[size - 1 :])
                cells.append((rows[: len(grams)][is_counted], columns[is_counted]))
        return self._matrix(np.hstack(cells), len(kept))

    def _matrix(self, cells: Ints, count: int) -> Any:
        rows, columns = cells
        ones = np.ones(len(rows), self.vectorizer.dtype)
        # By column the rows come in order, so going that way spares a sort.
        counts = sparse.csc_matrix((ones, (rows, columns)), (count, len(self.vectorizer.vocabulary_))).tocsr()
        if self.vectorizer.binary:
            counts.data.fill(1)
        return counts

    def _weighted(self, counts: Any) -> Any:
        known = self.vectorizer
        if not isinstance(known, TfidfVectorizer):
            return counts
        weights = TfidfTransformer(norm=known.norm, use_idf=known.use_idf, sublinear_tf=known.sublinear_tf)
        weights.fit(counts[:1])
        if known.use_idf:
            weights.idf_ = known.idf_
        return weights.transform(counts, copy=False)
