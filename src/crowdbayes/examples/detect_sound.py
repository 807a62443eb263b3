"""Learns to hear a faint tone from simulated listeners, and finds it in a long recording.

python -m crowdbayes.examples.detect_sound [FOLDER] [NUMBER_OF_CLIPS]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from matplotlib.figure import Figure

from crowdbayes.examples.simulated_sounds import listen, sound, write_clips
from crowdbayes.neural import BCCNet


def main(folder: str | Path = "demo/sound", n_clips: int | str = 600) -> pd.DataFrame:
    folder, rng = Path(folder), np.random.default_rng(0)
    answers = listen(write_clips(folder / "clips", int(n_clips), rng), rng)
    model = BCCNet().fit(answers, features=folder / "clips")

    tones = [(8, 12), (25, 27), (41, 50)]
    soundfile.write(folder / "night.wav", sound(rng, 60, 44_100, tones), 44_100)
    found = model.scan(folder / "night.wav").reset_index()
    print(found[found["tone"] > 0.5].to_string(index=False))

    figure = Figure((8, 2.6), layout="constrained")
    axes = figure.subplots()
    for start, end in tones:
        axes.axvspan(start, end, color="0.88")
    axes.plot((found["start"] + found["end"]) / 2, found["tone"])
    axes.set(
        xlabel="seconds",
        ylabel="probability of the tone",
        title="A simulated recording; the tone sounds where it is grey",
    )
    figure.savefig(folder / "scan.png", dpi=100)
    return found


if __name__ == "__main__":
    main(*sys.argv[1:])
