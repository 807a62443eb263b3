"""The judge of outlines. An image's label is right by the mean overlap of its objects, true or found."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
import pandas as pd
import shapely

from crowdbayes._errors import InputError, counted, listed
from crowdbayes.base.judge import Tallied
from crowdbayes.base.wholes.judge import Combined, Gathered, WholeJudge
from crowdbayes.base.wholes.rows import by_answer, refuse, stored
from crowdbayes.data.books import as_words
from crowdbayes.data.masks import outline_of_mask
from crowdbayes.kernels.arrays import Codes, Reals
from crowdbayes.kinds.outlines.regions import DIGITS, Drawn, Region, distance, drawn, mended, regions

UNLABELLED = "object"
NAMES = "polygon", "mask", "segmentation"  # of the column. The last is crowd-kit's
MOST_OUTLINES, MOST_CORNERS = 500, 100_000  # in one answer; of one outline
SHARP = 2.0  # the power on the odds of an object's support


class OutlineJudge(WholeJudge):
    columns, example, unit = ("polygon", "label"), '[["POLYGON ((0 0, 9 0, 9 9, 0 0))", "roof"]]', "objects"
    shape, tallied = "outlines", Tallied("Objects found", "Label", "Objects")

    def tidied(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.rename(
            columns={next((name for name in (*NAMES, "outline") if name in table), "polygon"): "polygon"}
        )

    def packed(self, table: pd.DataFrame) -> list[Any]:
        if "polygon" not in table:
            raise InputError(f"the answers need a column named 'polygon'; they have {listed(table.columns[:-1], 12)}")
        given = [_geometry(own) for own in table["polygon"]]
        shapes, kept = (
            np.array([own or None for own in given], object),
            np.array([own is not None for own in given], bool),
        )
        wrong = kept & ~np.isin(
            shapely.get_type_id(shapes), [shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON]
        )
        refuse(table, wrong, "an outline that is no polygon; write it as POLYGON ((0 0, 9 0, 9 9, 0 0))")
        refuse(
            table,
            shapely.get_num_coordinates(shapes) > MOST_CORNERS,
            f"an outline of more than {MOST_CORNERS:,} corners",
        )
        refuse(
            table,
            kept & ~(np.abs(shapely.bounds(shapes)) < 1e9).all(axis=1),
            "an outline with a corner that is no number",
        )
        refuse(table, table.groupby("answer").cumcount() >= MOST_OUTLINES, f"more than {MOST_OUTLINES} outlines")
        words = shapely.to_wkt(shapes, _digits(shapes), output_dimension=2)
        refuse(table, kept & ~(shapely.area(mended(shapely.from_wkt(words))) > 0), "an outline that encloses nothing")
        labels = pd.Series(as_words(table["label"]) if "label" in table else "", table.index).fillna("").str.strip()
        return by_answer(table, kept, words, labels.replace("", UNLABELLED).to_numpy(object))

    def as_rows(self, parts: Any) -> list[dict[str, Any]]:
        return super().as_rows([[own] if isinstance(own, str) else own for own in parts])

    def parsed(self, labels: list[str]) -> list[Drawn]:
        return list(map(drawn, labels))

    def distances(self, replies: list[Drawn], first: Codes, second: Codes) -> Reals:
        return np.array(
            [distance(replies[one], replies[other]) for one, other in zip(first, second, strict=True)], float
        )

    def holds(self, label: str) -> Mapping[str, float]:
        return Counter(part[1] for part in orjson.loads(label))

    def said(self, label: str) -> str:
        return counted(len(orjson.loads(label)), "outline")

    def worded(self, labels: Any) -> list[str | None]:
        return [self.said(label) if label else None for label in labels]

    def shown(self, labels: Any) -> dict[str, Any]:
        counts = pd.array([len(orjson.loads(label)) if label else None for label in labels], "Int64")
        return {"label": counts, "objects": np.array(labels, object)}

    def combined(self, answers: Gathered) -> Combined:
        found: list[list[Region]] = []
        kept, apart, weights = list[Drawn](), np.zeros(len(answers.reply)), answers.errors**-0.5
        for start, end in zip(answers.indptr, answers.indptr[1:], strict=False):
            given = [answers.replies[own] for own in answers.reply[start:end]]
            found.append(regions(given, weights[start:end]) if given else [])
            real = [own for own in found[-1] if own.support >= 0.5 - 1e-9]
            kept.append(Drawn(*(np.array([own[part] for own in real], object) for part in (0, 1))))
            apart[start:end] = [distance(own, kept[-1]) for own in given]

        def labels() -> list[str]:
            return [
                stored(sorted(zip(shapely.to_wkt(own.shapes, _digits(own.shapes)), own.labels, strict=True)))
                for own in kept
            ]

        def details(shared: Reals) -> pd.DataFrame:
            rows = pd.DataFrame([own for some in found for own in some], columns=Region._fields)
            task, shapes = np.repeat(np.arange(len(found)), list(map(len, found))), rows["shape"].to_numpy(object)
            n = np.diff(answers.indptr)[task]
            votes = (rows["support"].to_numpy(float) * n + 0.5 + 1e-6) / (n + 1)
            low, high = np.hsplit(shapely.bounds(shapes), 2)
            box = dict(zip(("x", "y", "width", "height"), np.hstack([low, high - low]).T, strict=True))
            columns = {"task": task, "polygon": shapely.to_wkt(shapes, _digits(shapes)), "label": rows["label"]}
            columns["confidence"] = votes**SHARP / (votes**SHARP + (1 - votes) ** SHARP)
            return pd.DataFrame(columns | {"overlap": rows["overlap"], "n_marks": rows["n_marks"]} | box)

        return Combined(labels, apart, details)


def _digits(shapes: Any) -> int:
    """More where the coordinates are shares of the image, or degrees."""
    return DIGITS if np.all(np.nan_to_num(shapely.length(shapes), nan=np.inf) > 10) else 3 * DIGITS


def _geometry(given: Any) -> Any:
    """None for nothing, and False for what cannot be read."""
    if isinstance(given, np.ndarray) and given.ndim == 2 and given.shape[1] != 2:
        return outline_of_mask(given) if given.any() else None
    if isinstance(given, list | tuple | np.ndarray):
        try:
            return shapely.Polygon(np.reshape(given, (-1, 2)))
        except ValueError:
            return False
    if isinstance(given, str) and given.strip():
        return shapely.from_wkt(given, on_invalid="fix") or False
    return given if isinstance(given, shapely.Geometry) else None if pd.isna(given) or isinstance(given, str) else False
