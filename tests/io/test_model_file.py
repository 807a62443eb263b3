import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from crowdbayes.kinds.classes.estimator import scorer_of
from tests.helpers import MODELS


@pytest.mark.parametrize("model", MODELS)
def test_a_saved_model_is_the_same_model(model, crowd, here):
    settings = {"abstain": ["dont_know"]} | ({"by": ["group"]} if "by" in model().get_params() else {})
    known = crowd.answers[crowd.answers["worker"] < 30]
    fitted = model(**settings).fit(known, true_labels=crowd.truth[:80], workers=crowd.workers)
    fitted.save("m")
    loaded = cb.load("m")
    assert (type(loaded), loaded.get_params(), scorer_of(loaded).fingerprint()) == (
        model,
        fitted.get_params(),
        scorer_of(fitted).fingerprint(),
    )
    for name in ("probas_", "errors_", "workers_"):
        assert_frame_equal(getattr(loaded, name), getattr(fitted, name), check_exact=True)
    found, expected = (cb.retire(one, crowd.answers, workers=crowd.workers) for one in (loaded, fitted))
    assert_frame_equal(found, expected, check_exact=True)


def rewritten(name, change):
    with zipfile.ZipFile("m") as old, zipfile.ZipFile("changed", "w") as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return "changed"


def test_a_truncated_foreign_or_newer_file_is_refused(fitted, here):
    fitted.save("m")
    whole = Path("m").read_bytes()
    flipped = whole[: len(whole) // 2] + bytes([whole[len(whole) // 2] ^ 1]) + whole[len(whole) // 2 + 1 :]
    for content in (b"", whole[:100], whole[:-30], flipped, b"task,label\n"):
        Path("bad").write_bytes(content)
        with pytest.raises(cb.InputError, match="truncated or damaged"):
            cb.load("bad")
    with pytest.raises(cb.InputError, match=r"format version 99.*upgrade"):
        cb.load(rewritten("manifest.json", lambda old: json.dumps(json.loads(old) | {"version": 99})))


def test_loading_runs_no_code(fitted, here):
    class Trap:
        def __reduce__(self):
            return Path.touch, (here / "sprung",)

    fitted.save("m")
    np.save(pickled := io.BytesIO(), np.array([Trap()]), allow_pickle=True)
    with pytest.raises(cb.InputError, match="damaged"):
        cb.load(rewritten("arrays/0.npy", lambda _: pickled.getvalue()))
    assert not (here / "sprung").exists()
