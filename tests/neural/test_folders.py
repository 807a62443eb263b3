"""train and predict on tables, images and sounds."""

import numpy as np
import pytest

import crowdbayes as cb
from tests.helpers import table

pytest.importorskip("torch")


@pytest.fixture
def truth(here):
    crowd = cb.simulate(80, 6, answers_per_task=3)
    crowd.answers.to_csv("answers.csv", index=False)
    return crowd.truth


def test_a_feature_table_and_its_predictions_as_a_prior(cli, truth):
    features = (truth == "c1").to_frame("x") * 4.0 + np.random.default_rng(0).normal(size=(80, 1))
    features.to_csv("features.csv", sep=";", decimal=",")
    trained = table(cli("train answers.csv --features features.csv --save-model m --n-iter 20").stdout)
    assert (trained["label"] == truth).mean() > 0.85
    cli("train answers.csv --features features.csv --alpha0 4,1 --n-iter 1 --save-model firm")
    assert tuple(cb.load("firm").alpha0) == (4, 1)
    assert "two numbers" in cli("train answers.csv --features features.csv --alpha0 4", code=2).stderr
    both = table(cli("predict answers.csv --model m --features features.csv").stdout)
    assert both["confidence"].tolist() == pytest.approx(trained["confidence"].tolist(), abs=1e-5)
    cli("predict --model m --features features.csv -o prior.csv")
    retired = table(cli("retire answers.csv --model m --task-prior prior.csv --min-answers 0 --threshold 0.8").stdout)
    assert (retired["answers_used"] == 0).mean() > 0.3


def test_a_folder_of_images_in_mixed_formats(cli, truth, here):
    from PIL import Image

    (here / "images").mkdir()
    for task, label in truth.items():
        pixels = np.random.default_rng(task).integers(0, 120, (20 + task % 3, 24, 3), np.uint8)
        pixels[:, : 12 * (label == "c1")] += 120
        Image.fromarray(pixels).convert("LRRR"[task % 4].replace("R", "RGB")).save(
            f"images/{task}.{'png' if task % 2 else 'JPG'}"
        )
    cli("train answers.csv --features images --save-model m --n-iter 12")
    found = table(cli("predict --model m --features images").stdout)
    assert (found["label"].to_numpy() == truth[found["task"].astype(int)]).mean() > 0.9
    (here / "images" / "7.png").write_bytes(b"not an image")
    assert "7.png cannot be read as an image" in cli("train answers.csv --features images", code=2).stderr


@pytest.mark.slow
def test_the_sound_example(here):
    from crowdbayes.examples import detect_sound

    found = detect_sound.main(here, 300)
    assert found["tone"][found["start"].between(41, 49)].mean() > 3 * found["tone"][found["start"] > 50].mean()
    assert (found["start"].iloc[0], found["end"].iloc[-1], len(found)) == (0, 60, 119)


def test_the_commands_on_sound(cli, here):
    soundfile = pytest.importorskip("soundfile")
    from crowdbayes.examples import simulated_sounds

    rng = np.random.default_rng(1)
    simulated_sounds.listen(simulated_sounds.write_clips(here / "few", 30, rng), rng).to_csv("answers.csv")
    soundfile.write("night.wav", simulated_sounds.sound(rng, 60, 44_100, [(8, 12)]), 44_100)
    cli("train answers.csv --features few --save-model m --n-iter 1")
    scanned = table(cli("predict --model m --recording night.wav --hop 10").stdout)
    assert list(scanned) == ["start", "end", "label", "confidence", "tie", "p_quiet", "p_tone"]
    assert scanned["start"].tolist() == [0, 10, 20, 30, 40, 50, 59]
    soundfile.write("few/clip0003.wav", np.zeros(0), 8000)
    assert "clip0003.wav holds no sound" in cli("predict --model m --features few", code=2).stderr


def test_a_tone_has_one_spectrogram_whatever_the_rate_channels_and_gain():
    pytest.importorskip("librosa")
    from crowdbayes.neural.sound import spectrogram

    def loudest(rate, channels, gain):
        tone = gain * np.sin(2 * np.pi * 600 * np.arange(rate, dtype=np.float32) / rate)
        found = spectrogram(np.tile(tone[:, None], channels), rate, 1.0)
        return found.shape, found[0].mean(axis=1).argmax()

    assert loudest(8000, 1, 0.1) == loudest(44_100, 2, 1) == loudest(16_000, 1, 0.5)
