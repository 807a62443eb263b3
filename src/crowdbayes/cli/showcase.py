"""A simulated crowd that works through a live campaign, on drawings of galaxies."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

import numpy as np
import pandas as pd

from crowdbayes.base.policy import OPEN
from crowdbayes.campaign import routing
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live.engine import Engine
from crowdbayes.campaign.project import Campaign
from crowdbayes.data.simulation import simulate
from crowdbayes.io.atomic import PathLike
from crowdbayes.kinds.classes.consensus.estimator import Consensus

NAMES = {"c0": "spiral", "c1": "elliptical", "c2": "edge-on", "dont_know": "not sure"}
TASKS, WORKERS, PACE = 3000, 40, 0.02  # the last in seconds between answers
ON_SHOW = 100  # open tasks at a time, so that some retire from the start


class Showcase:
    def __init__(self, path: PathLike, seed: int) -> None:
        traits = {"skill": 0.78, "spammers": 0.1, "abstention": 0.03, "class_prior": [3, 2, 1], "difficulty": 0.6}
        crowd = simulate(TASKS, WORKERS, 3, answers_per_task=WORKERS, seed=seed, **traits)  # type: ignore[arg-type]
        self._says = crowd.answers.pivot(index="task", columns="worker", values="label").map(NAMES.get).to_numpy()
        self._rng, (*classes, unsure) = np.random.default_rng(seed), NAMES.values()
        drawings = pd.DataFrame({"image": [self._drawing(NAMES[name]) for name in crowd.truth]}, crowd.truth.index)
        with Campaign.create(path, Consensus(classes=classes, abstain=[unsure]), max_answers=10, seed=seed) as campaign:
            campaign.add_tasks(media=drawings)

    @contextmanager
    def working(self, engine: Engine) -> Iterator[None]:
        def work() -> None:
            while not stop.wait(PACE):
                name = f"simulated-{(worker := int(self._rng.choice(WORKERS, p=activity / activity.sum()))):02}"
                for task in engine.write(_offered, name, durable=False).result():
                    answer = {"task": task, "worker": name, "label": self._says[task, worker]}
                    engine.deliver([[answer]]).result()

        activity, stop = self._rng.lognormal(0, 0.7, WORKERS), threading.Event()
        (thread := threading.Thread(target=work, daemon=True)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _drawing(self, kind: str) -> str:
        height = {"spiral": 22, "elliptical": self._rng.uniform(38, 60), "edge-on": self._rng.uniform(7, 12)}[kind]
        width = {"spiral": 24, "elliptical": 64, "edge-on": 88}[kind]
        shapes = f'<ellipse rx="{width}" ry="{height:.0f}" fill="url(#g)"/>'
        if kind == "spiral":
            turn = np.linspace(0, 5, 24)
            arm = " ".join(f"{z.real:.0f},{z.imag:.0f}" for z in 14 * np.exp((0.33 + 1j) * turn))
            style = 'fill="none" stroke="#9cc4ff" stroke-opacity=".55" stroke-width="9" filter="url(#b)"'
            shapes += "".join(f'<polyline points="{arm}" transform="scale({side})" {style}/>' for side in (1, -1))
        stars = "".join(
            f'<circle cx="{x}" cy="{y}" r=".8" fill="#fff"/>' for x, y in self._rng.integers(-99, 99, (8, 2))
        )
        return "data:image/svg+xml," + quote(
            '<svg xmlns="http://www.w3.org/2000/svg" width="400" height="400" viewBox="-100 -100 200 200">'
            '<radialGradient id="g"><stop stop-color="#fff4d6"/>'
            '<stop offset="1" stop-color="#e0a860" stop-opacity="0"/>'
            '</radialGradient><filter id="b"><feGaussianBlur stdDeviation="3"/></filter>'
            f'<rect x="-100" y="-100" width="200" height="200" fill="#080b16"/>{stars}'
            f'<g transform="rotate({self._rng.integers(180)})">{shapes}</g></svg>',
            safe=' =:/,"()<>',
        )


def _offered(ledger: Ledger, worker: str) -> list[int]:
    shown = ledger.db.execute(f"SELECT task FROM tasks WHERE +status = {OPEN} ORDER BY task LIMIT {ON_SHOW}")
    return [int(offer.task) for offer in routing.offers(ledger, worker, 1, [task for (task,) in shown])]
