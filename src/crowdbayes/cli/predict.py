"""crowdbayes predict"""

from pathlib import Path
from typing import Annotated, Any

from crowdbayes._errors import InputError
from crowdbayes.cli import options
from crowdbayes.cli.options import option


def predict(
    model: options.ModelFile,
    reading: options.Reads,
    answers: options.MaybeAnswers = None,
    features: options.Features = None,
    recording: Annotated[Path | None, option(help="A long recording to scan.", metavar="FILE")] = None,
    hop: Annotated[float | None, option(help="Between its windows; half of one by default.", metavar="SECONDS")] = None,
    workers: options.Workers = None,
    output: options.Output = None,
) -> None:
    """Label new tasks with a saved model: from answers, and with one from train also from features or a recording."""
    from crowdbayes._load import load, load_crowd_model
    from crowdbayes.cli import inputs, results
    from crowdbayes.models.base import scorer_of
    from crowdbayes.models.kinds import answer_kind, takes_marks

    if not (answers or features or recording) or (recording and (answers or features)):
        raise InputError("name a file of answers, --features, or both; or else --recording")
    fitted: Any = load(model) if features or recording else load_crowd_model(model)
    if (features or recording) and not hasattr(fitted, "scan"):
        raise InputError(f"{model} has no network, and can only judge answers; make one with train")
    data = None if not answers else inputs.read_inputs(answers, reading, workers=workers, kind=answer_kind(fitted))
    more = {"features": inputs.features_file(features, reading)} if features else {}
    if data and takes_marks(fitted):
        results.write_result(fitted.predict(data.export).set_index("task"), output)
        return
    if data and hasattr(fitted, "predict_table"):
        results.write_result(fitted.predict_table(data.for_model(fitted)), output, data.export.tasks)
        return
    if data:
        fitted = data.matching(fitted)
        probas = fitted.predict_proba(data.for_model(fitted), workers=data.workers, **more)
    else:
        probas = fitted.scan(recording, hop=hop) if recording else fitted.predict_proba(**more)
    results.describe_unseen(probas)
    graded = getattr(fitted, "order", None) is not None
    table = results.label_table(probas, scheme=scorer_of(fitted).scheme if graded else None)
    results.write_result(table, output, data.export.tasks if data else None)
