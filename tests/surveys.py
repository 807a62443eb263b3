"""Simulated camera-trap surveys, as frames and as Zooniverse exports; and the plurality rule to beat."""

import csv
import json
import math
import pathlib
from collections import Counter
from statistics import median

import numpy as np
import pandas as pd

NOTHING, BINS, BEHAVIOURS = "NOTHINGHERE", ["1", "2", "35", "610", "MANY"], ["EATING", "MOVING", "RESTING"]


def survey(n_subjects=2000, n_species=50, length=10, *, skill=0.85, difficulty=1.0, spam=0.03, seed=0):
    """Answers, whose labels map each ticked species to its follow-ups; the true sets; and the true count bins.

    Species follow Zipf's law, and each has two look-alikes of any frequency. 70% of the subjects are blank and 5% have
    two species, of which the second is hard to see. Half of the answers are by volunteers who never come back. A hard
    subject is hard for all, and pulls them toward one wrong species.
    """
    rng = np.random.default_rng([seed, 15])
    names, shares = [f"SP{j:02}" for j in range(n_species)], 1 / np.arange(1, n_species + 1) ** 1.2
    shares /= shares.sum()
    ring = rng.permutation(n_species)
    alike = np.stack([np.roll(ring, 1), np.roll(ring, -1)], axis=1)[np.argsort(ring)].tolist()
    n, n_regulars = n_subjects * length, max(n_subjects * length // 100, 3 * length)
    activity = rng.lognormal(0, 1, n_regulars)
    worker = rng.choice(n_regulars, (n_subjects, length), p=activity / activity.sum())
    again = (worker[:, :, None] == worker[:, None, :]).argmax(axis=2) < np.arange(length)
    worker = np.where(again | (rng.random(worker.shape) < 0.5), n_regulars + np.arange(n).reshape(worker.shape), worker)
    ability, spams = 0.7 * rng.standard_normal(n_regulars + n), rng.random(n_regulars + n) < spam
    ease = ability[worker] - difficulty * rng.standard_normal((n_subjects, 1))
    sizes = rng.choice(3, n_subjects, p=[0.7, 0.25, 0.05])
    rows, truth, counts = [], {}, {}

    def details(size):
        given = min(max(size + (rng.random() < 0.3) * (1 if rng.random() < 0.5 else -1), 0), len(BINS) - 1)
        return {"HOWMANY": BINS[given], "DOING": [BEHAVIOURS[(size + (rng.random() < 0.2)) % 3]]}

    for task, size in enumerate(sizes):
        present = rng.choice(n_species, size, replace=False, p=shares).tolist() if size else []
        groups, decoy = np.minimum(rng.geometric(0.5, size) - 1, 4).tolist(), rng.integers(2)
        truth[task] = frozenset(names[s] for s in present)
        counts |= {(task, names[s]): BINS[group] for s, group in zip(present, groups, strict=True)}
        for who, own, noise in zip(worker[task], ease[task], rng.logistic(size=(length, 5)).tolist(), strict=True):
            ticks = {}
            for place, s in enumerate(present):
                if noise[place] < own + (3.0, 1.0)[place]:
                    if noise[2 + place] > own + math.log(skill / (1 - skill)):
                        luck = rng.random()
                        s = alike[s][decoy if luck < 0.55 else 1 - decoy] if luck < 0.8 else rng.integers(n_species)
                    ticks[names[s]] = details(groups[place])
            if noise[4] > own + 4.0:
                ticks.setdefault(names[rng.choice(n_species, p=shares)], details(0))
            if spams[who]:
                ticks = {names[rng.integers(n_species)]: details(0)} if who % 2 else {}
            rows.append((task, int(who), ticks or {NOTHING: {}}))
    answers = pd.DataFrame(rows, columns=["task", "worker", "label"]).sample(frac=1, random_state=seed)
    return answers.reset_index(drop=True), pd.Series(truth).rename_axis("task"), pd.Series(counts)


def as_sets(labels):
    return labels.map(lambda label: frozenset(label.split("; ")) - {NOTHING})


def as_text(sets):
    return sets.map(lambda names: "; ".join(sorted(names)) or NOTHING)


def plurality(answers, blanks_vote=False):
    """Swanson et al. (2016): the median number of species, rounded up, and then those with the most votes.

    That median is of the answers with an animal, unless most saw none; with blanks_vote, it is of all answers.
    """
    found = {}
    for task, labels in answers.groupby("task")["label"]:
        replies = [[name for name in label if name != NOTHING] for label in labels]
        sizes = [len(reply) for reply in replies if reply or blanks_vote]
        n = math.ceil(median(sizes)) if 2 * len(sizes) >= len(replies) else 0
        found[task] = frozenset(name for name, _ in Counter(name for reply in replies for name in reply).most_common(n))
    return pd.Series(found)


def scores(found, truth):
    """The share of subjects with the exact set, and the recall of the rarer half of the species that occur."""
    seen = Counter(name for names in truth for name in names)
    rare = set(sorted(seen, key=lambda name: (seen[name], name))[: len(seen) // 2])
    found = found.set_axis(found.index.astype(truth.index.dtype))[truth.index]
    hits = [name in given for names, given in zip(truth, found, strict=True) for name in names & rare]
    return {"exact": float((found == truth).mean()), "rare": float(np.mean(hits))}


def survey_annotations(label, task="T0"):
    return [{"task": task, "value": [{"choice": name, "answers": more, "filters": {}} for name, more in label.items()]}]


def write_export(path, rows):
    """From (subject, user, annotations), with a workflow version after them if it is not 1.1."""
    header = "classification_id user_name workflow_id workflow_name workflow_version created_at annotations subject_ids"
    with pathlib.Path(path).open("w", newline="", encoding="utf-8") as file:
        out = csv.writer(file)
        out.writerow(header.split())
        for number, (subject, user, annotations, *version) in enumerate(rows, 1):
            cells = 7, "Survey", "".join(version) or "1.1", "2024-01-01 00:00:00 UTC", json.dumps(annotations)
            out.writerow([number, user, *cells, subject])
    return path


def write_survey(path, answers):
    return write_export(path, ((task, who, survey_annotations(label)) for task, who, label in answers.to_numpy()))
