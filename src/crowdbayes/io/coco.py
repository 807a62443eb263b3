"""Objects in the format of the COCO data set."""

from typing import Any

import numpy as np
import orjson
import pandas as pd

from crowdbayes import __version__
from crowdbayes.data.books import locate, text, words
from crowdbayes.io.atomic import PathLike, replacing
from crowdbayes.io.endings import JSON, check_written


def write_coco(objects: pd.DataFrame, tasks: pd.Index, images: pd.DataFrame | None, path: PathLike) -> None:
    """images is by task, with any of file_name, width and height. A point is one keypoint, in a box of no size."""
    boxes, names = "width" in objects, sorted(set(map(text, objects["label"])))
    known = pd.DataFrame(index=range(len(tasks)))
    if images is not None:
        known = (
            images.filter(["file_name", "width", "height"]).reset_index(drop=True).reindex(locate(tasks, images.index))
        )
    pictures: list[dict[str, Any]] = []
    for task, own in zip(words(tasks), known.assign(id=range(1, len(tasks) + 1)).to_dict("records"), strict=True):
        sizes = {name: round(float(own[name])) for name in ("width", "height") if pd.notna(own.get(name))}
        name = own["file_name"] if pd.notna(own.get("file_name")) else task
        pictures.append({"id": own["id"], "file_name": name, **sizes, "task": task})
    kinds, annotations = {name: number for number, name in enumerate(names, 1)}, list[dict[str, Any]]()
    for image, own in zip(locate(pd.Index(objects["task"]), tasks).tolist(), objects.to_dict("records"), strict=True):
        box = [own["x"], own["y"], own.get("width", 0), own.get("height", 0)]
        ids = {"id": len(annotations) + 1, "image_id": image + 1, "category_id": kinds[text(own["label"])]}
        point = {} if boxes else {"keypoints": [*box[:2], 2], "num_keypoints": 1}
        common = {"bbox": box, "area": box[2] * box[3], "iscrowd": 0, "score": own["confidence"]}
        annotations.append(ids | common | point | (_segmented(own["polygon"]) if "polygon" in own else {}))
    more = {} if boxes else {"keypoints": ["position"], "skeleton": []}
    content = {
        "info": {"description": f"Model-labelled from crowd marks by crowdbayes {__version__}"},
        "images": pictures,
        "annotations": annotations,
        "categories": [{"id": number, "name": name, **more} for name, number in kinds.items()],
    }
    check_written(path, JSON)
    with replacing(path) as file:
        file.write(orjson.dumps(content))


def _segmented(polygon: str) -> dict[str, Any]:
    """COCO's polygons have no holes, so a part is cut through each of its own."""
    import shapely
    from shapely.ops import split

    parts, rings = list(shapely.get_parts(shape := shapely.from_wkt(polygon))), []
    while parts:
        if not (part := parts.pop()).interiors:
            rings.append(np.ravel(part.exterior.coords[:-1]).tolist())
            continue
        x, (_, low, _, high) = shapely.Polygon(part.interiors[0]).point_on_surface().x, part.bounds
        pieces = shapely.get_parts(split(part, shapely.LineString([(x, low - 1), (x, high + 1)])))
        parts += list(pieces) if len(pieces) > 1 else [shapely.Polygon(part.exterior, list(part.interiors)[1:])]
    return {"segmentation": rings, "area": shape.area}
