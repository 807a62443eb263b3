"""Pretrained encoders: the two defaults from the model hub, and a tiny one in a folder."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from tests.helpers import table

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
from crowdbayes.neural import BCCNet, embed, encoders  # noqa: E402

ANSWERS, TRUTH, _ = cb.simulate(60, 8, 2, answers_per_task=3, skill=0.75)
WORDS = {"c0": ["dog", "cat", "horse", "rabbit", "fox"], "c1": ["truck", "bus", "train", "tractor", "van"]}
TEXTS = pd.Series(
    [f"a {WORDS[label][task % 5]} {'far ' * (task // 5)}away" for task, label in TRUTH.items()], TRUTH.index
)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    import huggingface_hub as hub

    monkeypatch.setattr(hub, "cached_assets_path", partial(hub.cached_assets_path, assets_dir=tmp_path / "assets"))
    return tmp_path / "assets"


@pytest.fixture
def tiny(here):
    torch.manual_seed(0)
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "far", "away", *WORDS["c0"], *WORDS["c1"]]
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    transformers.BertModel(transformers.BertConfig(vocab_size=18, max_position_embeddings=24, **sizes)).save_pretrained(
        "tiny"
    )
    transformers.BertTokenizer({word: at for at, word in enumerate(vocabulary)}).save_pretrained("tiny")
    return Path("tiny")


@pytest.fixture
def embedded(monkeypatch):
    """Every item that reaches a model."""
    seen, real = [], encoders.Encoder.__call__
    monkeypatch.setattr(encoders.Encoder, "__call__", lambda self, items: (seen.extend(items), real(self, items))[1])
    return seen


def test_texts_train_with_the_default_encoder(cli):
    ANSWERS.query("task < 45").to_csv("answers.csv", index=False)
    TRUTH.to_csv("truth.csv")
    pd.DataFrame({"source": "book", "Sentence": TEXTS}).to_csv("texts.csv", sep=";")
    done = cli("train answers.csv --texts texts.csv --n-iter 10 --save-model m")
    assert (table(done.stdout)["label"] == TRUTH).mean() > 0.9
    assert (cb.load("m").method, cb.load("m").encoder) == ("consensus", encoders.DEFAULTS["text"])
    unseen = pd.Series({"x": "a wolf far away", "y": "a lorry far away"})
    assert cb.load("m").predict(features=unseen).tolist() == ["c0", "c1"]
    assert "Scored on 60 tasks" in cli("predict --model m --texts texts.csv --truth truth.csv").stderr


def test_images_train_with_the_default_encoder(cli, here):
    from PIL import Image, ImageDraw

    (here / "images").mkdir()
    for task, label in TRUTH[:20].items():
        image = Image.new("RGB" if task % 2 else "L", (90 + task, 80), "white")
        getattr(ImageDraw.Draw(image), "ellipse" if label == "c0" else "rectangle")((10 + task, 12, 70, 60), "navy")
        image.save(f"images/{task}.png")
    ANSWERS.query("task < 16").assign(task=lambda own: own["task"].astype(str) + ".png").to_csv("a.csv", index=False)
    found = table(cli("train a.csv --images images --n-iter 10").stdout).set_index("task")["label"]
    assert np.mean([found[f"{task}.png"] == label for task, label in TRUTH[:20].items()]) >= 0.9
    cli("campaign init c.db --class c0 --class c1")
    cli("campaign add c.db a.csv --images images")
    assert len(table(cli("campaign export c.db").stdout)) == 20


def test_each_text_is_embedded_once_whatever_its_company(tiny, embedded, cache):
    first = embed(TEXTS[:20], tiny)
    whole = embed(pd.concat([TEXTS, TEXTS.rename(lambda task: task + 100)]), tiny)
    assert sorted(embedded) == sorted(TEXTS.unique())
    assert_frame_equal(whole[:20], first)
    shutil.rmtree(cache)
    assert embed(TEXTS[:1], tiny).to_numpy() == pytest.approx(first[:1].to_numpy(), abs=1e-5)  # with no padding
    with pytest.warns(cb.CrowdWarning, match="the text of 1 task is empty"):
        assert np.isfinite(embed(pd.Series([None, "far " * 900]), tiny)).all(axis=None)


def test_progress_is_shown(tiny, capsys, monkeypatch):
    monkeypatch.setattr("crowdbayes.kernels.progress.QUIET_SECONDS", 0)
    embed(TEXTS, tiny, progress=True)
    assert f"tiny: 16 of {TEXTS.nunique()}" in capsys.readouterr().err


def test_a_model_needs_the_encoder_that_it_was_trained_on(tiny, cli):
    ANSWERS.to_csv("answers.csv", index=False)
    TEXTS.to_csv("texts.csv")
    cli("train answers.csv --features texts.csv --encoder tiny --method vb --n-iter 2 --save-model m")
    assert cb.load("m").method == "vb"
    expected = cli("predict --model m --texts texts.csv").stdout
    with cb.Campaign.create("c.db", cb.Consensus(classes=["c0", "c1"])) as campaign:
        campaign.add_tasks(features=embed(TEXTS, tiny))
    tiny.rename("moved")
    assert "is no folder" in cli("predict --model m --texts texts.csv", code=2).stderr
    assert cli("predict --model m --texts texts.csv --encoder moved").stdout == expected
    other = transformers.BertModel.from_pretrained("moved")
    transformers.BertModel(other.config).save_pretrained("moved")
    assert (
        "not the one that the model was trained on"
        in cli("predict --model m --texts texts.csv --encoder moved", code=2).stderr
    )
    assert "features are from the encoder" in cli("campaign add c.db --texts texts.csv --encoder moved", code=2).stderr


def test_no_code_of_a_model_runs_and_no_pickle_is_read(tiny, here):
    (tiny / "own.py").write_text(f"open({str(here / 'ran')!r}, 'w')\n")
    config = json.loads((tiny / "config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (tiny / "config.json").write_text(json.dumps(config))
    with pytest.raises(cb.InputError, match="needs code of its own, which is never run"):
        embed(TEXTS, tiny)
    assert not (here / "ran").exists()
    (tiny / "model.safetensors").rename(tiny / "pytorch_model.bin")
    with pytest.raises(cb.InputError, match="Pickled weights are never loaded"):
        embed(TEXTS, tiny)


def test_what_an_encoder_cannot_take(tiny, here, cache):
    from PIL import Image

    (here / "images").mkdir()
    Image.new("RGB", (20, 20)).save("images/0.png")
    with pytest.raises(cb.InputError, match="it is a model of something else"):
        embed("images", tiny)
    with pytest.raises(cb.InputError, match="a folder of images, or one column of texts"):
        BCCNet(encoder=tiny).fit(ANSWERS, features=np.ones((60, 3)))
    embed(TEXTS[:1], tiny)
    for file in cache.rglob("*.sqlite"):
        file.write_bytes(b"damaged" * 100)
    with pytest.raises(cb.InputError, match="cannot use the cache of embeddings"):
        embed(TEXTS, tiny)
