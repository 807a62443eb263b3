"""What the texts add: a phrase that is a span in most places probably is one where it was missed, with that label."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

_TOKEN = re.compile(r"\w+|[^\w\s]")
COLUMNS = ["task", "start", "end", "label", "confidence", "n_marks"]


def reread(spans: pd.DataFrame, texts: Sequence[str], least: float) -> pd.DataFrame:
    """A span's task is a place among the texts. One that nobody marked is added if its chance exceeds least."""
    given = spans[["task", "start", "end"]].to_numpy().tolist()
    spans = spans.assign(phrase=np.array([texts[task][start:end] or None for task, start, end in given], object))
    weights = spans.groupby(["phrase", "label"])["confidence"].sum()
    usual = weights.sort_values(kind="stable").reset_index().groupby("phrase").last()
    missed = pd.DataFrame(_unmarked(given, texts, usual.index), columns=["task", "start", "end", "phrase"])
    marked, own = spans["phrase"].value_counts(), spans["confidence"]
    chance = missed["phrase"].map(marked / marked.add(missed["phrase"].value_counts(), fill_value=0)).astype(float)
    # Chao's estimate of how many spans all workers missed. Where they miss none, an unmarked phrase is no span.
    once, twice = (int((spans["n_marks"] == n).sum()) for n in (1, 2))
    chance *= min(once * (once - 1) / (2 * (twice + 1)) / max(chance[chance > least].sum(), 1), 1)
    added = missed.assign(label=missed["phrase"].map(usual["label"]), confidence=chance, n_marks=0)[chance > least]
    elsewhere = spans.groupby(["phrase", "label"])["confidence"].transform("sum") - own
    keep, change = own * (elsewhere + 1), (1 - own) * (spans["phrase"].map(usual["confidence"]) + 1)
    other = spans["phrase"].map(usual["label"])
    changed = (change > keep) & (other != spans["label"])
    spans = spans.assign(
        label=spans["label"].mask(changed, other), confidence=own.mask(changed, np.maximum(own, 1 - own))
    )
    both = pd.concat([spans, added]) if len(added) else spans
    return both.sort_values(["task", "start"], ignore_index=True)[COLUMNS]


def _unmarked(
    spans: list[list[int]], texts: Sequence[str], phrases: Iterable[str]
) -> Iterator[tuple[int, int, int, str]]:
    """Where each phrase stands as whole words outside every span. The longest comes first."""
    starting, covered = defaultdict[str, list[str]](list), [bytearray(len(own)) for own in texts]
    for phrase in sorted(phrases, key=len, reverse=True):
        if first := _TOKEN.match(phrase):
            starting[first[0]].append(phrase)
    for task, start, end in spans:
        covered[task][start:end] = b"\1" * (end - start)
    for task, whole in enumerate(texts):
        tokens, reached = list(_TOKEN.finditer(whole)), 0
        ends = {token.end() for token in tokens}
        for token in tokens:
            for phrase in starting.get(token[0], ()) if (start := token.start()) >= reached else ():
                if (end := start + len(phrase)) in ends and whole.startswith(phrase, start):
                    if not any(covered[task][start:end]):
                        yield task, start, end, phrase
                    reached = end
                    break
