"""The results in one of Label Studio's annotations: what each says, and about what."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from crowdbayes.data.outlines import box_around, ellipse, outline_of, rectangle, turned
from crowdbayes.io.formats import parts
from crowdbayes.io.options import Options
from crowdbayes.io.submissions import Said
from crowdbayes.io.tables.table import cell_text

CHOICES = ("choices", "rating", "taxonomy", "number")
SHAPES = ("rectangle", "keypoint", "ellipse", "polygon", "brush", "bitmask", "vector", "magicwand")  # or with "labels"
PLACES = {"x", "points", "vertices", "rle", "imageDataURL", "start", "ranges", "sequence"}  # of a region
PATH = "/"  # between the steps of one
BROKEN = (KeyError, TypeError, AttributeError, ValueError, IndexError)


class Item(NamedTuple):
    """What is said about the whole task, or about one item of its list."""

    said: dict[str, Said]
    marks: list[dict[str, Any]]


def read_results(results: list[Any]) -> tuple[dict[int | None, Item], Counter[str]]:
    """By item_index; and how many results of each kind are left out. Raises one of BROKEN for a broken result."""
    items: dict[int | None, Item] = defaultdict(lambda: Item({}, []))
    unread: Counter[str] = Counter()
    regions = {one.get("id") for one in results if one["type"] not in (*CHOICES, "textarea", "datetime")} - {None}
    # A shape that is drawn with one control gets its label from another, in a result with the same id.
    shapes = {one.get("id") for one in results if one["type"].removesuffix("labels") in SHAPES}
    labels = {one.get("id"): one["value"]["labels"] for one in results if one["type"] == "labels"}
    for result in results:
        kind, value, index = result["type"], result.get("value", {}), result.get("item_index")
        control = result.get("from_name", "").strip()
        if kind in CHOICES and (value.keys() & PLACES or result.get("id") in regions):
            unread[f"{control} about a region"] += 1
        elif kind in CHOICES:
            items[index].said[control] = choices_in(value[kind])
        elif (shape := kind.removesuffix("labels")) in SHAPES:
            named = value.get(shape + "labels") or labels.get(result.get("id"), ())
            mark = {"question": control, "label": "|".join(sorted(named)) or shape}
            items[index].marks.append(mark | _placed(shape, value, result))
        elif not (kind == "labels" and result.get("id") in shapes and "start" not in value):
            unread[kind] += 1
    return dict(items), unread


def read_parts(results: list[Any], fields: Any, options: Options) -> tuple[dict[int | None, Item], Counter[str]]:
    """As read_results, for the kind that the options name."""
    items: dict[int | None, Item] = defaultdict(lambda: Item({}, []))
    unread: Counter[str] = Counter()
    labels = {one.get("id"): one["value"]["labels"] for one in results if one["type"] == "labels"}
    for result in results:
        value, shape = result.get("value", {}), result["type"].removesuffix("labels")
        label = "|".join(sorted(value.get(shape + "labels") or labels.get(result.get("id"), ())))
        found = list(parts.of_label_studio(result, label, fields, options))
        if options.kind == "outlines" and shape in SHAPES:
            place = _placed(shape, value, result)
            box = (
                outline_of(rectangle(*(place[own] for own in ("x", "y", "width", "height"))))
                if "width" in place
                else None
            )
            size = result.get("original_width"), result.get("original_height")
            drawn = parts.brushed(value["rle"], *size) if "rle" in value else place.get("outline", box)
            found = [{"question": result.get("from_name", "").strip(), "polygon": drawn, "label": label}] * bool(drawn)
        items[result.get("item_index")].marks.extend(found)
        if not found and not (options.kind == "outlines" and result["type"] == "labels"):
            unread[result["type"]] += 1
    return dict(items), unread


def choices_in(value: Any) -> tuple[str, ...]:
    """A nested choice is its whole path, since two branches can end in the same word. It implies those above it."""
    paths = [
        tuple(cell_text(step).strip() for step in (one if isinstance(one, list) else [one]))
        for one in (value if isinstance(value, list) else [value])
    ]
    above = {path[:end] for path in paths for end in range(1, len(path))}
    return tuple(word for path in paths if path not in above and (word := PATH.join(path)))


def _placed(shape: str, value: Any, result: Any) -> dict[str, Any]:
    """In pixels, where the export has per cent. A mask has no place, nor has a shape on an image of unknown size."""
    try:
        across, down = result["original_width"] / 100, result["original_height"] / 100
        size = {"image_width": result["original_width"], "image_height": result["original_height"]}
        if shape in ("polygon", "vector"):
            given = value.get("points") or [(corner["x"], corner["y"]) for corner in value["vertices"]]
            corners = [(x * across, y * down) for x, y in given]
            return size | box_around(corners) | {"outline": outline_of(corners)}
        place, turn = (value["x"] * across, value["y"] * down), value.get("rotation") or 0
        point = size | {"x": place[0], "y": place[1]}
        if shape == "ellipse" and "radiusX" in value:
            return point | {
                "outline": outline_of(ellipse(place, value["radiusX"] * across, value["radiusY"] * down, turn))
            }
        if shape != "rectangle":
            return point
        width, height = value["width"] * across, value["height"] * down
        if not turn:
            return point | {"width": width, "height": height}
        corners = turned(rectangle(0, 0, width, height), turn, place)  # about its first corner
        return size | box_around(corners) | ({"outline": outline_of(corners)} if turn % 90 else {})
    except BROKEN:
        return {}
