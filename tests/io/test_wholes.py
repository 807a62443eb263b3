"""Spans, texts, rankings, pairs and outlines, as the platforms export them."""

import numpy as np
import pandas as pd
import pytest
import shapely

import crowdbayes as cb
from tests.io.reading import written
from tests.platforms.zooniverse import Panoptes

TEXT = "😀 Zoë saw Köln"  # Zoë is at 2 to 5 in characters, and at 3 to 6 in JavaScript


def studio(data, kind, value, **more):
    result = {"id": "r", "type": kind, "from_name": "q", "to_name": "text", "value": value, **more}
    annotations = [{"id": worker, "completed_by": worker, "result": [result]} for worker in (1, 2)]
    return written([{"id": 7, "data": data, "annotations": annotations}], "export.json")


def prodigy(**record):
    common = {"_input_hash": 7, "_task_hash": 8, "answer": "accept", "text": TEXT}
    return written([common | record | {"_annotator_id": worker} for worker in "ab"], "export.jsonl")


def doccano(label):
    return [written([{"id": 7, "text": TEXT, "label": label, "Comments": []}], f"{name}.jsonl") for name in "ab"]


def argilla(value):
    responses = {"q": [{"user_id": worker, "value": value, "status": "submitted"} for worker in "ab"]}
    return written([{"id": "7", "fields": {"text": TEXT}, "responses": responses}], "records.json")


def zooniverse(task, value):
    panoptes = Panoptes({"1.1": {"T0": task}})
    for user in (1, 2):
        panoptes.classify(7, user, [{"task": "T0", "value": value}])
    return panoptes.write_classifications("export.csv")


def packed(mask):
    """As Label Studio's brush, with one run for each pixel."""
    bits = f"{4 * mask.size:032b}{7:05b}" + "".join(f"{size - 1:04b}" for size in (3, 4, 8, 16))
    bits += "".join(f"100011{255 * own:08b}" for own in mask.ravel())
    return [int(bits[at : at + 8].ljust(8, "0"), 2) for at in range(0, len(bits), 8)]


@pytest.mark.parametrize(
    "files",
    [
        lambda: studio({"text": TEXT}, "labels", {"start": 2, "end": 5, "text": "Zoë", "labels": ["PER"]}),
        lambda: studio({"text": TEXT}, "labels", {"start": 3, "end": 6, "text": "Zoë", "labels": ["PER"]}),
        lambda: prodigy(_view_id="ner_manual", spans=[{"start": 2, "end": 5, "label": "PER"}]),
        lambda: doccano([[3, 6, "PER"]]),
        lambda: argilla([{"start": 2, "end": 5, "label": "PER"}]),
        lambda: [written("😀 O\nZoë B-PER\nsaw O\n", f"{name}.conll") for name in "ab"],
    ],
    ids=["Label Studio", "an older Label Studio", "Prodigy", "doccano", "Argilla", "CoNLL"],
)
def test_offsets_survive_emoji_and_accents(here, files):
    spans = cb.SpanConsensus().fit(cb.read_export(files(), kind="spans").answers).spans_
    assert spans[["start", "end", "label", "text", "n_marks"]].to_numpy().tolist() == [[2, 5, "PER", "Zoë", 2]]


@pytest.mark.parametrize(
    ("files", "options"),
    [
        (lambda: studio({"audio": "a.wav"}, "textarea", {"text": ["Hello, Zoë."]}), {}),
        (lambda: prodigy(_view_id="text_input", user_input="Hello, Zoë."), {}),
        (lambda: argilla("Hello, Zoë."), {}),
        (lambda: zooniverse({"type": "text", "instruction": "Type it"}, "Hello, Zoë."), {"question": "T0"}),
        (lambda: written('task;worker;text\n7;a;Hello, Zoë.\n\n7;b;"Hello, Zoë."\n'), {}),
    ],
    ids=["Label Studio", "Prodigy", "Argilla", "Zooniverse", "crowd-kit"],
)
def test_texts(here, files, options):
    table = cb.TextConsensus().fit(cb.read_export(files(), kind="text", **options).answers).table_
    assert table[["label", "n_answers"]].to_numpy().tolist() == [["Hello, Zoë.", 2]]


@pytest.mark.parametrize(
    "files",
    [
        lambda: studio({"items": []}, "ranker", {"ranker": {"q": ["c", "a", "b"]}}),
        lambda: argilla(["c", "a", "b"]),
        lambda: argilla([{"value": item, "rank": rank} for item, rank in zip("abc", (2, 3, 1), strict=True)]),
        lambda: written("Query,Worker,Item,Position\n7,x,a,2\n7,x,b,3\n7,x,c,1\n"),
    ],
    ids=["Label Studio", "Argilla", "Argilla with ranks", "a table"],
)
def test_rankings(here, files):
    assert cb.RankConsensus().fit(cb.read_export(files(), kind="ranks").answers).labels_.tolist() == ["c > a > b"]


@pytest.mark.parametrize(
    "files",
    [
        lambda: studio({"left": "x", "right": "y"}, "pairwise", {"selected": "right"}),
        lambda: written([{"question_id": 1, "model_a": "x", "model_b": "y", "winner": "model_b"}] * 2, "battles.jsonl"),
        lambda: written("worker,left,right,label\na,x,y,y\nb,y,x,y\n"),
    ],
    ids=["Label Studio", "an arena", "crowd-kit"],
)
def test_pairs(here, files):
    scores = cb.Leaderboard().fit(cb.read_export(files(), kind="pairs").answers).scores_
    assert scores["wins"].to_dict() == {"y": 2, "x": 0}


SIZE, SQUARE = {"original_width": 20, "original_height": 10}, [[4, 2], [12, 2], [12, 8], [4, 8]]


@pytest.mark.parametrize(
    "files",
    [
        lambda: studio(
            {}, "polygonlabels", {"points": [[5 * x, 10 * y] for x, y in SQUARE], "polygonlabels": ["roof"]}, **SIZE
        ),
        lambda: studio(
            {},
            "brushlabels",
            {"format": "rle", "rle": packed(np.pad(np.ones((6, 8), int), ((2, 2), (4, 8)))), "brushlabels": ["roof"]},
            **SIZE,
        ),
        lambda: prodigy(_view_id="image_manual", spans=[{"points": SQUARE, "label": "roof"}]),
        lambda: zooniverse(
            {"type": "drawing", "instruction": "Draw", "tools": [{"type": "polygon", "label": "roof"}]},
            [
                {
                    "tool": 0,
                    "tool_label": "roof",
                    "frame": 0,
                    "closed": True,
                    "details": [],
                    "points": [{"x": x, "y": y} for x, y in SQUARE],
                }
            ],
        ),
    ],
    ids=["Label Studio's polygons", "Label Studio's brush", "Prodigy", "Zooniverse"],
)
def test_outlines(here, files):
    objects = cb.MarkConsensus().fit(cb.read_export(files(), kind="outlines").answers).objects_
    [(polygon, label, n_marks)] = objects[["polygon", "label", "n_marks"]].to_numpy()
    assert shapely.from_wkt(polygon).symmetric_difference(shapely.Polygon(SQUARE)).area < 2 and (label, n_marks) == (
        "roof",
        2,
    )


def test_the_commands_write_what_the_next_tool_takes(cli):
    cli("spans", prodigy(spans=[{"start": 10, "end": 14, "label": "LOC"}]), "--conll-out t.conll -o s.csv")
    assert pd.read_csv("t.conll", sep="\t", header=None)[1].tolist() == ["O", "O", "O", "B-LOC"]
    said = cli("leaderboard", written("left,right,winner\nx,y,x\ny,z,y\n"), "--suggest 1 -o b.csv").stderr
    assert pd.read_csv("b.csv")["item"].tolist() == ["x", "y", "z"] and "ask next" in said
