"""Made-up messages to a lender, some of them complaints."""

from __future__ import annotations

import numpy as np
import pandas as pd

_OPENINGS = ("Hello.", "Good morning.", "Dear team,", "Hi there.", "To the loans desk:")
_NEUTRAL = (
    "I called on Monday about my loan.",
    "The statement came by post last week.",
    "My account number is on the form.",
    "We moved house in the spring.",
    "Please reply by email.",
    "The next payment is due in June.",
)
_SUBJECTS = ("The agent", "Your website", "The answer", "The branch", "Your letter", "The service")
# How far each word pushes a message towards being a complaint.
_TONES = {
    "rude": 3.0,
    "useless": 3.0,
    "wrong": 2.0,
    "slow": 1.5,
    "confusing": 1.0,
    "fine": -0.5,
    "clear": -1.0,
    "quick": -1.5,
    "helpful": -2.5,
    "excellent": -3.0,
}


def generate(count: int, seed: int) -> pd.DataFrame:
    generator = np.random.default_rng(seed)
    rows = [_message(generator) for _ in range(count)]
    frame = pd.DataFrame(rows, columns=["MESSAGE", "KIND"])
    frame.insert(0, "TICKET", [f"T-{number:03}" for number in range(1, count + 1)])
    return frame


def _message(generator: np.random.Generator) -> tuple[str, str]:
    tones = generator.choice(list(_TONES), 3, replace=False)
    subjects = generator.choice(_SUBJECTS, 3, replace=False)
    sentences = [f"{subject} was {tone}." for subject, tone in zip(subjects, tones, strict=True)]
    sentences += list(generator.choice(_NEUTRAL, 2, replace=False))
    is_complaint = sum(_TONES[tone] for tone in tones) + generator.logistic() > 0
    text = " ".join([generator.choice(_OPENINGS), *generator.permutation(sentences)])
    return text, "complaint" if is_complaint else "other"
