"""A simulated crowd on the stand-in for Zooniverse, and the campaign c.db that follows it."""

import json
from contextlib import closing, contextmanager

import httpx

import crowdbayes as cb
from crowdbayes.campaign.live.engine import Engine
from crowdbayes.platforms.link import Link
from crowdbayes.platforms.zooniverse.caesar import RULE
from crowdbayes.platforms.zooniverse.panoptes import Panoptes
from crowdbayes.platforms.zooniverse.workflow import Zooniverse
from tests.platforms.zooniverse import CREDENTIALS, Caesar

LABELS = ["c0", "c1", "c2", "dont_know"]
ANSWERS = cb.simulate(150, 30, 3, answers_per_task=6, skill=0.85, abstention=0.05, seed=5).answers
ANSWERS = ANSWERS.assign(task=ANSWERS["task"] + 1000, worker=ANSWERS["worker"] + 500)


def classify(panoptes, answers=ANSWERS, words=LABELS):
    return [
        panoptes.classify(task, who, [{"task": "T0", "value": words.index(label)}])
        for task, who, label in answers.to_numpy()
    ]


def status():
    with cb.Campaign("c.db") as campaign:
        return campaign.status()


def closed():
    return set(status().query("status != 'open'").index)


@contextmanager
def linked(panoptes, shadow=False, running=False):
    """The link, and a Caesar that calls its hooks without HTTP."""
    api = Panoptes(panoptes.url, 7, *CREDENTIALS.values())
    with Engine("c.db") as engine, closing(Zooniverse(7, [], api, True)) as platform:
        link = Link(engine, platform, (), shadow, True)

        def post(name, body):
            reply = platform.hooks()[f"caesar/{name}"](json.loads(json.dumps(body)))
            return httpx.Response(204) if reply is None else httpx.Response(200, json=reply)

        yield link, Caesar(post, RULE, running, panoptes.metadata)
