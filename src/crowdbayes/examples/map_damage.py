"""Maps a simulated disaster from volunteers' marks, and then extends the map to the tiles that nobody viewed.

python -m crowdbayes.examples.map_damage [FOLDER] [TILES_ALONG_A_SIDE]
"""

import sys
from pathlib import Path

from crowdbayes import maps


def main(folder: str | Path = "demo/damage", side: int | str = 10) -> None:
    scene = maps.simulate_disaster(int(side), unviewed=0.25, images=True)
    for name, images in (("crowd", None), ("crowd_and_images", scene.images)):
        result = maps.heatmap(scene.marks, scene.tiles, cell_size=30, images=images)
        result.save(Path(folder, name))
        print(result)


if __name__ == "__main__":
    main(*sys.argv[1:])
