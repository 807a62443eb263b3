"""Simulated clips with a rare, faint tone, and simulated listeners who miss it or imagine it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

FORMATS = ((16_000, 1), (22_050, 2), (44_100, 1), (8000, 2))  # sample rate and channels


def sound(rng: np.random.Generator, seconds: float, rate: int, tones: Sequence[tuple[float, float]]) -> np.ndarray:
    """Noise and a passing whistle, with a wavering tone like a mosquito's during each (start, end) of tones."""
    t = np.arange(round(seconds * rate)) / rate
    samples: np.ndarray = 0.05 * np.sqrt(rate / 16_000) * rng.standard_normal(len(t))
    samples += 0.02 * rng.random() * np.sin(2 * np.pi * rng.uniform(1500, 3500) * t)
    for start, end in tones:
        phase = 2 * np.pi * rng.uniform(550, 650) * t + 1.5 * np.sin(2 * np.pi * 5 * t)
        samples += rng.uniform(0.008, 0.02) * (np.sin(phase) + 0.5 * np.sin(2 * phase)) * ((t >= start) & (t < end))
    return samples


def write_clips(folder: Path, n_clips: int, rng: np.random.Generator) -> "pd.Series[str]":
    """Clips of one second, in mixed formats. One in seven has the tone. Returns the truth."""
    folder.mkdir(parents=True, exist_ok=True)
    present = pd.Series(rng.random(n_clips) < 1 / 7, [f"clip{number:04}" for number in range(n_clips)])
    for number, (name, has_tone) in enumerate(present.items()):
        rate, channels = FORMATS[number % len(FORMATS)]
        samples = sound(rng, 1, rate, [(0, 1)] * has_tone)
        soundfile.write(folder / f"{name}.wav", np.tile(samples[:, None], channels), rate)
    return present.map({True: "tone", False: "quiet"}).rename_axis("task")


def listen(truth: "pd.Series[str]", rng: np.random.Generator, n_listeners: int = 12, per_clip: int = 3) -> pd.DataFrame:
    """Three in four listeners miss the tone more often than they hear it. The others hear it too readily."""
    eager = np.arange(n_listeners) % 4 == 0
    hit = np.where(eager, rng.uniform(0.8, 0.95, n_listeners), rng.uniform(0.3, 0.55, n_listeners))
    false_alarm = np.where(eager, rng.uniform(0.2, 0.4, n_listeners), rng.uniform(0, 0.05, n_listeners))
    worker = rng.random((len(truth), n_listeners)).argsort(axis=1)[:, :per_clip].ravel()
    task = truth.index.repeat(per_clip)
    heard = rng.random(len(task)) < np.where(truth[task] == "tone", hit[worker], false_alarm[worker])
    return pd.DataFrame({"task": task, "worker": worker, "label": np.where(heard, "tone", "quiet")})
