"""Label Studio's JSON export."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pandas as pd

from crowdbayes._errors import InputError, counted, listed, quoted
from crowdbayes.data.books import fold, text
from crowdbayes.data.replies import NO, YES
from crowdbayes.io.account import Account
from crowdbayes.io.export import Export, agreed, chosen_questions, export_of, of_questions, spellings
from crowdbayes.io.options import Options

MARK_COLUMNS = ["tile", "worker", "x", "y", "label", "width", "height", "question"]
SHAPES = ("rectangle", "keypoint", "ellipse")  # each also with "labels" after it


def is_label_studio(records: list[Any]) -> bool:
    return any(isinstance(record, dict) and "annotations" in record for record in records[:50])


def read_label_studio(records: list[Any], options: Options, account: Account) -> Export:
    """A row of the account is an annotation. A control on which anyone ticked two choices is a multiple choice."""
    account.format = "Label Studio export"
    rows, marks, others = [], [], Counter[str]()
    for number, record in enumerate(records, 1):
        try:
            annotations = [_annotation(record, annotation) for annotation in record["annotations"]]
        except (KeyError, TypeError, AttributeError) as error:
            account.rows += 1
            account.malformed(number, f"is not a task with annotations (it lacks {error})", options.skip_malformed)
            continue
        account.rows += len(annotations)
        for common, choices, drawn, unread in annotations:
            if common.pop("cancelled"):
                account.drop("cancelled")
                continue
            others.update(unread)
            rows += [common | {"question": name, "label": ticked} for name, ticked in choices.items()]
            marks += drawn or [{"tile": common["task"], "worker": common["worker"]}]
            if not choices and not drawn:
                account.drop("no choice or mark")
    if others:
        account.notes.append(f"left out {counted(others.total(), 'result')} of the types {listed(others)}")
    table = pd.DataFrame(marks, columns=MARK_COLUMNS)
    drawn_marks = table if table["label"].notna().any() and (options.marks or not rows) else None
    sizes = pd.DataFrame([mark["size"] for mark in marks if "size" in mark], columns=["task", "width", "height"])
    sizes = sizes.drop_duplicates("task").set_index("task")
    drawings = {fold(name) for name in table["question"].dropna()}
    if not rows or (options.marks and options.question and drawings >= set(map(fold, options.question))):
        if drawn_marks is None:
            raise InputError("no annotation holds a choice or a mark")
        tasks = _fields(records, list(options.keep)) if options.keep else None
        return Export(account, {}, tasks=tasks, marks=of_questions(drawn_marks, options, account), sizes=sizes)
    answers = pd.concat(list(_questions(pd.DataFrame(rows), options, account)))
    answers = answers[answers["question"].isin(chosen_questions(list(answers["question"].unique()), options))]
    gold = None
    if options.gold_from == "expert":
        known = answers[answers["expert"]]
        gold, answers = agreed(known.set_index(["question", "task"])["label"], account), answers[~answers["expert"]]
        account.drop("ground truth, used as gold", known[["task", "worker", "answer_id"]].drop_duplicates().shape[0])
    elif options.gold_from:
        field = _fields(records, [options.gold_from])[options.gold_from].dropna().rename("truth")
        if answers["question"].nunique() > 1:
            raise InputError(f"--gold-from needs one question; choose among {listed(answers['question'].unique())}")
        gold = pd.concat({answers["question"].iloc[0]: field})
    times = pd.to_datetime(answers["time"], format="ISO8601", utc=True, errors="coerce")
    answers = answers.assign(time=times)[["task", "worker", "label", "time", "answer_id", "question"]]
    answers = answers if times.notna().all() else answers.drop(columns="time")
    tasks = _fields(records, list(options.keep)) if options.keep else None
    return export_of(answers, options, account, gold=gold, tasks=tasks, marks=drawn_marks, sizes=sizes)


def _annotation(record: Any, annotation: Any) -> tuple[dict[str, Any], dict[str, list[str]], list[Any], list[str]]:
    author = annotation["completed_by"]
    common = {
        "task": text(record["id"]),
        "worker": text(author["id"] if isinstance(author, dict) else author),
        "time": annotation.get("created_at"),
        "answer_id": text(annotation["id"]) if "id" in annotation else None,
        "expert": bool(annotation.get("ground_truth")),
        "cancelled": annotation.get("was_cancelled"),
    }
    choices, drawn, unread = {}, [], []
    results = annotation["result"] or []
    # A shape that is drawn with one control gets its label from another, in a result with the same id.
    labels = {
        one.get("id"): one["value"]["labels"] for one in results if one["type"] == "labels" and "x" in one["value"]
    }
    for result in results:
        value = result.get("value", {})
        if result["type"] == "choices" and "x" not in value:  # with a position, the choice is about one region
            if value["choices"]:
                choices[result["from_name"]] = [text(choice).strip() for choice in value["choices"]]
        elif (shape := result["type"].removesuffix("labels")) in SHAPES:  # positions are per cent of the image
            across, down = result["original_width"] / 100, result["original_height"] / 100
            named = value.get(shape + "labels") or labels.get(result.get("id"), ())
            mark = {"x": value["x"] * across, "y": value["y"] * down, "label": "|".join(named) or shape}
            mark["size"] = common["task"], result["original_width"], result["original_height"]
            if shape == "rectangle":
                mark |= {"width": value["width"] * across, "height": value["height"] * down}
            drawn.append({"tile": common["task"], "worker": common["worker"], "question": result["from_name"], **mark})
        elif not (result["type"] == "labels" and "x" in value):
            unread.append(result["type"])
    return common, choices, drawn, unread


def _questions(rows: pd.DataFrame, options: Options, account: Account) -> Iterator[pd.DataFrame]:
    for name, part in rows.groupby("question"):
        if part["label"].map(len).max() == 1:
            yield part.assign(label=[ticked[0] for ticked in part["label"]])
            continue
        spelled = spellings(Counter(label for ticked in part["label"] for label in ticked), options, account)
        for option in sorted(set(spelled.values())):
            labels = [YES if option in map(spelled.get, ticked) else NO for ticked in part["label"]]
            yield part.assign(question=f"{name}:{option}", label=labels)


def _fields(records: list[Any], names: list[str]) -> pd.DataFrame:
    data = {
        text(record["id"]): record.get("data", {}) for record in records if isinstance(record, dict) and "id" in record
    }
    known = list(dict.fromkeys(name for fields in data.values() for name in fields))
    for name in names:
        if name not in known:
            raise InputError(f"no task has the field {quoted(name)}; their fields are {listed(known, 20)}")
    values = [[None if fields.get(name) is None else text(fields[name]) for name in names] for fields in data.values()]
    return pd.DataFrame(values, index=pd.Index(list(data), name="task"), columns=names)
