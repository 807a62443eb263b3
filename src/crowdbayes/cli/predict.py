"""crowdbayes predict"""

from pathlib import Path
from typing import Annotated, Any

import crowdbayes as cb
from crowdbayes._errors import InputError
from crowdbayes.cli import options
from crowdbayes.cli.options import option


def predict(
    model: options.ModelFile,
    reading: options.Reads,
    describing: options.Describes,
    answers: options.MaybeAnswers = None,
    machines: options.Machines = None,
    recording: Annotated[Path | None, option(help="A long recording to scan.", metavar="FILE")] = None,
    hop: Annotated[float | None, option(help="Between its windows; half of one by default.", metavar="SECONDS")] = None,
    workers: options.Workers = None,
    truth: options.Truth = None,
    output: options.Output = None,
) -> None:
    """Label new tasks with a saved model: from answers or machines, and with one from train also from features."""
    from crowdbayes._load import load, load_crowd_model
    from crowdbayes.base.measure import outcome_of
    from crowdbayes.cli import inputs, measures, results, scoring
    from crowdbayes.kinds.classes.estimator import Estimator, scorer_of
    from crowdbayes.kinds.classes.label_table import label_table
    from crowdbayes.kinds.ticks.survey import Survey

    features = describing.path
    if bool(recording) == bool(answers or features or machines) or (recording and truth):
        raise InputError("name a file of answers, --features or --machines, or several; or else --recording alone")
    fitted: Any = load(model) if features or recording else load_crowd_model(model)
    if (features or recording) and not hasattr(fitted, "scan"):
        raise InputError(f"{model} has no network, and can only judge answers; make one with train")
    kind = inputs.kind_taken(fitted)
    details = (fitted.follow_ups or "auto") if isinstance(fitted, Survey) else None
    data = inputs.read_inputs(answers, reading, workers=workers, kind=kind, follow_ups=details) if answers else None
    known = None if truth is None else inputs.truth_file(truth, reading, whole=True, kind=kind)
    more, fields = inputs.machines_in(machines, reading, data, kind), data.export.tasks if data else None
    rules = scoring.Rules("choices" if isinstance(fitted, Survey) else kind, nothing=getattr(fitted, "nothing", None))
    if features:
        more["features"], encoder = inputs.described(describing, reading)
        fitted.set_params(encoder=encoder)
    if kind not in ("classes", "grades"):
        if data is None:
            raise InputError(f"a model of {kind} needs a file of answers")
        fitted, given = data.matching(fitted), {"workers": data.workers_for(fitted), **more}
        if kind in options.DRAWINGS and not isinstance(fitted, cb.PerQuestion):
            table, fields, learned = (
                fitted.predict(data.export, **given).set_index("task"),
                None,
                outcome_of(fitted).scorer,
            )
            rules = scoring.Rules(learned.shape, within=learned.radius)
        elif kind in options.WHOLES and not isinstance(fitted, cb.PerQuestion):
            parts = kind in ("spans", "outlines")
            table = (fitted.predict if parts else fitted.predict_table)(data.answers(), **given)
            results.write_result(table.set_index("task") if parts else table, output, fields)
            if known is not None:
                measures.score_whole(fitted, data.answers(), known, **given)
            return
        else:
            table = fitted.predict_table(data.for_model(fitted), **given)
    else:
        if data:
            fitted = data.matching(fitted)
            probas = fitted.predict_proba(data.for_model(fitted), workers=data.workers, **more)
        elif not hasattr(fitted, "classes_"):
            raise InputError("a model of several questions needs answers as well")
        else:
            probas = fitted.scan(recording, hop=hop) if recording else fitted.predict_proba(None, **more)
        results.describe_unseen(probas)
        rules = rules._replace(order=getattr(fitted, "order", None))
        table = label_table(probas, scheme=None if rules.order is None else scorer_of(fitted).scheme)
        if data and isinstance(fitted, Estimator) and not features:
            table["tie"] = fitted.predict_table(data.for_model(fitted), workers=data.workers, **more)["tie"]
    results.write_result(table, output, fields)
    if known is not None:
        scoring.describe(table.reset_index(), known, rules, reading.question)
