"""The steps of connect that are the same for every platform."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeVar, cast

import typer

import crowdbayes as cb
from crowdbayes._errors import InputError, counted, real
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live.engine import Engine
from crowdbayes.campaign.live.overview import summary_from
from crowdbayes.campaign.store import StoreError
from crowdbayes.campaign.team import digest, new_secret
from crowdbayes.cli.console import say
from crowdbayes.cli.options import Following, Serving, Starting
from crowdbayes.cli.session import HOOK_SECRET, Session, secret
from crowdbayes.data.books import as_list, fold

if TYPE_CHECKING:
    from crowdbayes.platforms.base import Platform

Result = TypeVar("Result")
WAITING = "Reaching the platform"


class Follower(Session):
    def __init__(self, campaign: Path, following: Following, starting: Starting, serving: Serving) -> None:
        super().__init__(None if following.once or following.dry_run else serving)
        from crowdbayes.platforms.remote import address

        real("--poll", following.poll, 0, 86400, "(]")
        if following.dry_run and following.shadow:
            raise InputError("pass --dry-run or --shadow, not both")
        self._campaign, self._following, self._starting = campaign, following, starting
        self._serves, self._hooks = False, dict[str, Callable[[Any], Any]]()
        self.public_url = following.public_url and address(following.public_url, "this service")

    def credentials(self, *names: str) -> list[str]:
        if absent := [name for name in names if not secret(name)]:
            raise InputError(f"set {' and '.join(absent)} in the environment")
        return list(map(secret, names))

    def offer(self, hooks: Sequence[str], known: Callable[[], str]) -> None:
        """Names the hooks that the service will have. known gives the digest of their secret, once it starts."""
        self._offered = hooks, known

    def patiently(self, job: Callable[[], Result]) -> Result:
        """Unless it is to stop at once, it waits for a platform that is down. A campaign that exists is served."""
        from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

        from crowdbayes.platforms.link import LONGEST, TICK
        from crowdbayes.platforms.remote import DownError

        def tell(state: RetryCallState) -> None:
            error = cast(DownError, state.outcome and state.outcome.exception())
            if self._campaign.exists():
                self._serve()
                self._engine.report(WAITING, error)
            elif state.attempt_number == 1:
                say(f"{error}. Waiting for it; Ctrl-C stops.")

        def sleep(seconds: float) -> None:
            if self.stopped.wait(seconds):
                raise typer.Exit

        if self._following.once or self._following.dry_run:
            return job()
        pauses = wait_exponential(2 * TICK, LONGEST)
        result = Retrying(sleep, wait=pauses, retry=retry_if_exception_type(DownError), before_sleep=tell)(job)
        if self._serves:
            self._engine.report(WAITING, None)
        return result

    def attach(self, platform: "Platform") -> Engine:
        """Opens the campaign, or starts it from the platform's questions. A dry run works on a copy."""
        from crowdbayes.platforms.link import Link

        self.callback(platform.close)
        path, following = self._campaign, self._following
        if following.dry_run:
            path = Path(self.enter_context(TemporaryDirectory())) / path.name
        if not self._campaign.exists():
            self._start(path, platform)
        elif following.dry_run:
            _copy(self._campaign, path)
        engine = self.open(path)
        engine.read(self._check_unchanged).result()
        self.link = Link(engine, platform, following.question or (), following.shadow, not following.dry_run)
        return engine

    def catch_up(self) -> bool:
        """Returns whether to go on and follow the project."""
        following, link = self._following, self.link
        say(f"Reading {link.platform.project} on {link.platform.name}")
        last = following.dry_run or following.once
        lines = _standing(self.patiently(lambda: link.catch_up(tell=last)))
        if following.dry_run:
            lines += ["This was a dry run. A real one would:", *(f"  {line}" for line in link.intentions())]
        (print if last else say)("\n".join(lines))
        if not last:
            self._hooks.update(link.platform.hooks())
            self._serve()
        return not last

    def follow(self) -> None:
        with self.link.running(self._following.poll):
            self.wait()

    def lasting_secret(self) -> tuple[str, str]:
        """How to show the secret of a hook that is set up by hand, and its digest, which is all that is kept of it."""

        if self.hook_secret:
            if not self.hook_secret.replace("-", "").replace("_", "").isalnum():
                raise InputError(f"{HOOK_SECRET} goes into an address, so it can hold only letters, digits, - and _")
            return f"${HOOK_SECRET}", ""

        def keep(ledger: Ledger) -> tuple[str, str]:
            if "hook" in (connection := ledger.store.setting("connection") or {}):
                return "THE-SECRET-THAT-THE-FIRST-RUN-PRINTED", connection["hook"]
            ledger.store.set(connection=connection | {"hook": digest(made := new_secret())})
            return made, digest(made)

        return self._engine.write(keep).result()

    def _serve(self) -> None:
        def hook(name: str, body: Any) -> Any:
            if name not in self._hooks:
                raise StoreError("the campaign has not caught up with its platform yet; send this again later")
            return self._hooks[name](body)

        def fetch(name: str) -> Any:
            return self.link.platform.fetch(name) if hasattr(self, "link") else None

        if not self._serves:
            self.open(self._campaign)
            (names, known), self._serves = self._offered, True
            self.serve({name: partial(hook, name) for name in names}, known(), fetch)

    def _start(self, path: Path, platform: "Platform") -> None:
        from crowdbayes.platforms import forms

        given, names = self._starting, platform.design.chosen(self._following.question or ())
        if (most := given.max_answers or platform.cap) == 1:
            raise InputError(
                "the project gives each task one answer, which leaves nothing to judge; pass --max-answers"
            )
        model = forms.model_for(platform.design, names, given.abstain or ())
        cb.Campaign.create(path, model, budget=given.budget, error=given.error, max_answers=most).close()
        if path == self._campaign:
            say(f"started {path}, for {', '.join(names)}")

    def _check_unchanged(self, ledger: Ledger) -> None:
        """So that one command both starts a campaign and goes on with it, under the same goal."""
        goal = ledger.allocator and ledger.allocator.goal
        held: dict[str, Any] = {
            "budget": goal and goal.budget,
            "error": goal and goal.error,
            "max_answers": ledger.policy.most,
        }
        wanted = vars(self._starting) | {"abstain": set(map(fold, self._starting.abstain or ())) or None}
        model = getattr(ledger.model, "model", None) or ledger.model  # a workflow's is that of each question
        held["abstain"] = set(map(fold, as_list(getattr(model, "abstain", None))))
        for name, value in held.items():
            if wanted[name] not in (None, value):
                flag = "--" + name.replace("_", "-")
                raise InputError(f"{self._campaign} was started with another {flag}; leave it out, or name a new file")


def _copy(source: Path, target: Path) -> None:
    try:
        with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(target)) as copy:
            original.backup(copy)
    except sqlite3.Error as error:
        raise InputError(f"{source} cannot be read as a campaign: {error}") from None


def _standing(overview: dict[str, Any]) -> list[str]:
    lines = [repr(summary_from(overview["summary"]))]
    lines += [f"  set aside {n:,}: {reason}" for reason, n in overview["aside"].items()]
    if (shadow := overview["shadow"]) and (total := shadow["used"] + shadow["spared"]):
        lines.append(
            f"In the shadow, {shadow['spared']:,} of {counted(total, 'answer')} ({shadow['spared'] / total:.1%}) would "
            f"not have been asked for. They would change {shadow['changed']:,} of the "
            f"{counted(shadow['compared'], 'retired label')} that they were for."
        )
    return lines
