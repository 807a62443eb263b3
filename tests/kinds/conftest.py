from functools import cache

import pytest

from crowdbayes.base.registry import KINDS
from tests.kinds.crowds import crowd_of

TOY = {"bearings": "tests.kinds.toy"}  # the one line that registers a kind


@pytest.fixture(params=[*KINDS, *TOY])
def kind(request, monkeypatch):
    for name, module in TOY.items():
        monkeypatch.setitem(KINDS, name, module)
    return request.param


@pytest.fixture
def project(kind):
    return crowd_of(kind)


@cache
def _fitted(kind):
    return crowd_of(kind).new().fit(crowd_of(kind).answers)


@pytest.fixture
def model(kind):
    """Fitted to all of the project's answers. It must not be changed."""
    return _fitted(kind)
