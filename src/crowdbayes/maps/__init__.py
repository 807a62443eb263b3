"""From volunteers' marks on image tiles to a damage map. It needs the extra `maps`."""

from crowdbayes._errors import optional

optional("rasterio", "maps")

from crowdbayes.maps.inputs import read_marks, read_tiles  # noqa: E402
from crowdbayes.maps.mapping import Heatmap, heatmap  # noqa: E402
from crowdbayes.maps.simulation import simulate_disaster  # noqa: E402

__all__ = ["Heatmap", "heatmap", "read_marks", "read_tiles", "simulate_disaster"]
