"""What a campaign needs of a platform."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from crowdbayes.base.policy import OPEN
from crowdbayes.campaign.decisions import end_tasks
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live import deliveries, shadow
from crowdbayes.campaign.live.deliveries import Entry
from crowdbayes.campaign.live.engine import Engine
from crowdbayes.io.zooniverse.workflows import Design
from crowdbayes.platforms.remote import PlatformError, Remote


class Platform(ABC):
    """One project there. Making one reads its design, and changes nothing."""

    name: str
    project: str  # its id
    stamp = ""  # tells it from a project with that id on another server
    design: Design
    remote: Remote | None
    cap: int | None = None  # the answers at which the platform itself retires a task, if known
    together = 1  # tasks that one request can close
    reopens = True

    # `Link` sets these.
    engine: Engine
    questions: list[str]  # that the campaign is for
    wake: threading.Event  # set it when there is news
    undone: set[str]  # add the tasks that are not as they should be there

    @abstractmethod
    def pull(self) -> None:
        """Brings in what is new."""

    @abstractmethod
    def tell(self, tasks: Sequence[str], closed: bool) -> None:
        """Closes these tasks, or opens them again. Doing so twice must do no harm."""

    def adapt(self, ledger: Ledger) -> None:  # noqa: B027
        """Words the design as the campaign does, where the two have come apart."""

    def preparations(self, most: int | None) -> dict[str, Callable[[], None]]:
        """What must change on the platform before tasks can get so many answers, each under a sentence."""
        return {}

    def hooks(self) -> Mapping[str, Callable[[Any], Any]]:
        return {}

    def illustrate(self) -> None:  # noqa: B027
        """Brings in the media of the tasks that now need an expert, unless `pull` brings those of all."""

    def fetch(self, name: str) -> tuple[bytes, str] | None:
        """A task's media that only the platform's credentials can get, and their type."""
        return None

    def close(self) -> None:
        if self.remote:
            self.remote.close()


def receive(ledger: Ledger, entries: Sequence[Entry]) -> None:
    ledger.state.integer_ids &= all(map(is_number, (entry.task for entry in entries)))
    if ledger.state.shadow:
        shadow.hold(ledger, entries)
    else:
        deliveries.take(ledger, [entries])


def end_open(ledger: Ledger, names: Sequence[str]) -> None:
    """For tasks that the platform will show to nobody else. In a shadow run their answers may still be waiting."""
    if names and not ledger.state.shadow:
        tasks = ledger.named(names)
        end_tasks(ledger, tasks[tasks["status"] == OPEN])


def is_number(name: str) -> bool:
    return name.isascii() and name.isdigit() and len(name) < 19 and str(int(name)) == name


@contextmanager
def understood(what: str) -> Iterator[None]:
    """For a block that picks a platform's JSON apart."""
    try:
        yield
    except (LookupError, TypeError, AttributeError) as error:
        raise PlatformError(f"{what} is not as expected ({type(error).__name__}: {error})") from None
