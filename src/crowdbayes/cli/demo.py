"""crowdbayes demo"""

from pathlib import Path
from typing import Annotated

from crowdbayes.cli import options

FILES = "answers.csv", "truth.csv", "workers.csv", "labels.csv"


def demo(
    folder: Annotated[
        Path | None, options.option("--output", "-o", help="Keep the data and the labels here.", metavar="FOLDER")
    ] = None,
    seed: options.Seed = 0,
    live: Annotated[bool, options.option("--live", help="Show the dashboard, with a simulated crowd at work.")] = False,
    port: Annotated[int, options.option(help="For --live; 0 takes any that is free.", metavar="N")] = 8000,
) -> None:
    """Label a simulated crowd's answers, and compare the result with majority vote."""
    if live:
        return _live(folder, seed, port)
    import crowdbayes as cb
    from crowdbayes.cli import results
    from crowdbayes.cli.console import say
    from crowdbayes.io.folders import check_own, writing_into
    from crowdbayes.io.writers import write_table

    if folder:
        check_own(folder, FILES)
    crowd = cb.simulate(
        3000,
        300,
        3,
        answers_per_task=7,
        skill={"newcomer": 0.55, "regular": 0.7, "specialist": 0.9},
        spammers=0.15,
        abstention=0.05,
        class_prior=[3, 2, 1],
        difficulty=0.6,
        activity=1.2,
        seed=seed,
    )
    say("A simulated crowd, with three levels of experience, some spammers and some hard tasks. No gold is used.")
    model = cb.Consensus(by=["group"], abstain=["dont_know"]).fit(crowd.answers, workers=crowd.workers)
    results.describe_fits({"": model})
    results.describe_scores(model, crowd.answers, crowd.truth, None)
    votes = cb.MajorityVote(abstain=["dont_know"]).fit(crowd.answers)
    ours, theirs = (cb.evaluate(fitted.probas_, crowd.truth).accuracy for fitted in (model, votes))
    print(
        f"On this simulated crowd, Consensus labels {ours:.1%} of the tasks correctly and majority vote {theirs:.1%}: "
        f"a gain of {100 * (ours - theirs):.1f} points."
    )
    if folder:
        tables = crowd.answers, crowd.truth.reset_index(), crowd.workers[["group"]].reset_index()
        with writing_into(folder, FILES):
            for name, table in zip(FILES, [*tables, model.table_.reset_index()], strict=True):
                write_table(table, folder / name)
        say(f"wrote answers.csv, truth.csv, workers.csv and labels.csv in {folder}")
    return None


def _live(folder: Path | None, seed: int, port: int) -> None:
    from tempfile import TemporaryDirectory

    from crowdbayes._errors import InputError
    from crowdbayes.cli.console import say
    from crowdbayes.cli.session import Session
    from crowdbayes.cli.showcase import Showcase
    from crowdbayes.io.atomic import make_folder

    with TemporaryDirectory() as scratch, Session(options.Serving(port=port)) as session:
        make_folder(folder := folder or Path(scratch))
        if (path := folder / "simulated.db").exists():
            raise InputError(
                f"{path} is from an earlier demo; see it again with crowdbayes serve {path}, or choose another folder"
            )
        crowd = Showcase(path, seed)
        engine = session.open(path)
        session.serve()
        say("A simulated crowd is sorting drawings of galaxies. You are the expert.")
        with crowd.working(engine):
            session.wait()
