"""Flags that do nothing without another. They are refused, since whoever gave one expects an effect."""

from collections.abc import Collection, Mapping

from crowdbayes._errors import InputError

ANSWERS = "answers", "marks", "drawings"  # the parameters that name files of answers
KNOWN = "gold", "truth", "gold_from"
LABELS = *ANSWERS, "gold", "truth", "machines", "file"
TABLES = *LABELS, "tasks", "among", "task_prior", "workflows", "features", "texts"
_OF_ANSWERS = "layout attribute keep workflow workflow_version workflows question gold_from no_header worker_per_file"

# By parameter, those of which it needs one: in any command, and then in each.
ANY: dict[str, tuple[str, ...]] = dict.fromkeys([*_OF_ANSWERS.split(), "follow_up", "price"], ANSWERS)
ANY |= dict.fromkeys(("encoding", "sheet", "skip_malformed", "column", "decimal"), TABLES)
ANY |= {"relabel": LABELS, "new_class": KNOWN, "confirm": KNOWN, "workers": ("by", "model", "kind", "survey")}
EACH: dict[str, dict[str, tuple[str, ...]]] = {
    "add": {"workers": ANSWERS, "question": (*ANSWERS, "machines")},
    "aggregate": {"nothing": ("wide", "survey"), "workers": ("by", "kind", "survey", "wide")},
    "demo": {"port": ("live",)},
    "evaluate": {"question": ("file",)},
    "export": {"details": ("answers",)},
    "init": {"workflows": ("workflows",), "workflow": ("workflows",), "nothing": ("survey", "workflows")},
    "label-studio": {"question": ("project",)},
    "marks": {"within": ("truth",), "images": ("plot", "coco_out")},
    "predict": {"hop": ("recording",), "workers": ANSWERS, "question": (*ANSWERS, "machines", "truth")},
    "report": {"random_gold": ("gold", "gold_from"), "workers": ANSWERS},
    "sample": {"survey": ANSWERS, "nothing": ANSWERS},
    "study": {"ordered": ("by",), "workers": ANSWERS},
    "totals": {"survey": ANSWERS, "nothing": ANSWERS, "random_gold": ("gold", "gold_from", "model", "campaign")},
    "zooniverse": dict.fromkeys(("workflow", "workflows", "question"), ("campaign",)),
}


def check_companions(command: str, given: Collection[str], flags: Mapping[str, str]) -> None:
    """given are the parameters that the user set, and flags says how each of the command's is written."""
    for name, needs in (ANY | EACH.get(command, {})).items():
        if name in given and not any(other in given for other in needs):
            others = " or ".join(dict.fromkeys(flags[other] for other in needs if other in flags))
            raise InputError(
                f"{flags[name]} does nothing " + (f"without {others}" if others else "here") + "; leave it out"
            )
