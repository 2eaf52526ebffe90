"""Sentiment, by VADER and TextBlob. Both know only English, so a post in another language gets no score."""

from functools import cache
from typing import Any

from archiver.post import Json

ACTIVITY = "Scoring"
KEY = ("text",)
LACKING: Json = {"vader": {"$exists": False}, "$or": [{"lang": None}, {"lang": {"$regex": "^en(-|$)"}}]}
THRESHOLD = 0.05  # as VADER's authors advise


def compute(text: str) -> Json:
    vader, textblob = _models()
    compound, (polarity, subjectivity) = vader(text)["compound"], textblob(text)
    label = "positive" if compound >= THRESHOLD else "negative" if compound <= -THRESHOLD else "neutral"
    return {"vader": compound, "polarity": float(polarity), "subjectivity": float(subjectivity), "sentiment": label}


@cache
def _models() -> tuple[Any, Any]:
    from textblob.en import sentiment  # what TextBlob(text).sentiment calls, without a new class for each text
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    return SentimentIntensityAnalyzer().polarity_scores, sentiment
