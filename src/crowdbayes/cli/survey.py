"""crowdbayes survey"""

from crowdbayes.cli import options


def survey(
    answers: options.AnswersFile,
    reading: options.Reads,
    output: options.Output = None,
    gold: options.Gold = None,
    truth: options.Truth = None,
    nothing: options.Nothing = None,
    workers_out: options.WorkersOut = None,
    save_model: options.SaveModel = None,
    jobs: options.Jobs = None,
) -> None:
    """Write a row for each subject and species, or other ticked choice, that is judged present."""
    from crowdbayes.cli import results, subjects
    from crowdbayes.cli.inputs import read_inputs

    data = read_inputs(answers, reading, gold=gold, truth=truth, whole=True, follow_ups="auto")
    model = subjects.survey_model(data.export, nothing=nothing or None, n_jobs=jobs).fit(data.export, data.gold)
    subjects.describe(model, data)
    results.write_fit(model, subjects.survey_table(model), output, save_model, workers_out, data.export.tasks)
