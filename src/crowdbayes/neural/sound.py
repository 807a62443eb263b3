"""Sound as log-mel spectrograms. It needs the extra `sound`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdbayes._errors import InputError, optional
from crowdbayes.io.atomic import PathLike

SUFFIXES = (".wav", ".flac", ".ogg")
RATE, WINDOW, HOP, MELS = 16_000, 1024, 512, 64  # part of the model file's meaning
SHORTEST, LONGEST = 0.4, 30.0  # seconds in a clip


@contextmanager
def opened(path: PathLike) -> Iterator[Any]:
    soundfile = optional("soundfile", "sound")
    try:
        with soundfile.SoundFile(path) as file:
            if not file.frames:
                raise InputError(f"{path} holds no sound; replace or remove it")
            yield file
    except soundfile.SoundFileError as error:
        raise InputError(f"{path} cannot be read as sound ({error}); replace or remove it") from error


def usual_seconds(files: list[Path]) -> float:
    lengths = []
    for path in files:
        with opened(path) as file:
            lengths.append(file.frames / file.samplerate)
    if (seconds := float(np.median(lengths))) > LONGEST:
        raise InputError(f"the clips last {seconds:.0f} s, and the limit is {LONGEST:.0f} s; cut them shorter")
    return max(seconds, SHORTEST)


def spectrogram(samples: NDArray[np.float32], rate: int, seconds: float) -> NDArray[np.float32]:
    """(1, MELS, frames), from (samples, channels). A short clip is repeated and a long one cut."""
    librosa = optional("librosa", "sound")
    mono = librosa.resample(np.nan_to_num(samples.mean(axis=1)), orig_sr=rate, target_sr=RATE)
    power = librosa.feature.melspectrogram(
        y=np.resize(mono, round(seconds * RATE)), sr=RATE, n_fft=WINDOW, hop_length=HOP, n_mels=MELS
    )
    decibels = librosa.power_to_db(power, top_db=None)
    return np.asarray(np.maximum(decibels - np.median(decibels), -20)[None], np.float32)  # whatever the recorder's gain


def read_clip(path: Path, seconds: float) -> NDArray[np.float32]:
    with opened(path) as file:
        return spectrogram(
            file.read(round(seconds * file.samplerate), "float32", always_2d=True), file.samplerate, seconds
        )


class Windows:
    """A long recording as a Dataset of clips, which are read one at a time."""

    def __init__(self, file: Any, seconds: float, hop: float) -> None:
        self.file, self.seconds, self.size = file, seconds, round(seconds * file.samplerate)
        last = max(file.frames - self.size, 0)
        self.starts = np.append(np.arange(0, last, max(round(hop * file.samplerate), 1)), last)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, row: int) -> NDArray[np.float32]:
        self.file.seek(int(self.starts[row]))
        return spectrogram(self.file.read(self.size, "float32", always_2d=True), self.file.samplerate, self.seconds)
