"""priorplan from Python. Each function does what the command of its name does, and writes the same files."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.methods.base import no_progress
from ..core.model_file import load_model
from . import dvh_table, library_filling, training
from .batch import Refusal, run_batch, tell_nobody
from .engines import EngineChoice
from .jobs import Jobs, Outcome
from .members import Exported, exported, find_members
from .settling import Settled

__all__ = ["Choices", "InputError", "Result", "add_to_library", "check", "dvh", "plan", "predict", "train"]

PathName = str | PathLike[str]


@dataclass(frozen=True)
class Choices:
    """What the files leave open. A dose is text with its unit, such as '70 Gy', or 'none'."""

    match: Mapping[str, str] = field(default_factory=dict)
    prescription: Mapping[str, str] = field(default_factory=dict)
    fractions: int | None = None
    not_spared: Sequence[str] = ()


@dataclass(frozen=True)
class Result:
    """`status` is the command's exit status. Each dictionary is the JSON file of its name, if this call wrote it."""

    status: int
    verdict: str
    warnings: tuple[str, ...]
    report: Path
    prediction: dict[str, Any] | None = None
    objectives: dict[str, Any] | None = None
    qa: dict[str, Any] | None = None


def _settled(choices: Choices | None) -> Settled:
    own = choices or Choices()
    if own.fractions is not None and not (isinstance(own.fractions, int) and own.fractions > 0):
        raise InputError(f"The number of fractions cannot be {own.fractions!r}.")
    matches, doses = ([f"{key}={value}" for key, value in pairs.items()] for pairs in (own.match, own.prescription))
    return Settled(matches, doses, own.fractions, None, own.not_spared)


def _passed_over(refusals: Sequence[Refusal]) -> dict[str, str]:
    return {each.case: each.reason for each in refusals}


def _one_case(
    job: Callable[[Jobs, Exported], Outcome],
    case: PathName,
    model: PathName,
    out: PathName,
    choices: Choices | None,
    written: Sequence[str],
) -> Result:
    members = exported([Path(case)], _settled(choices))
    if len(members) != 1:
        raise InputError(f"{case} holds {len(members)} cases. Name one.")
    jobs = Jobs(load_model(Path(model)), Path(out), tell=lambda name, notices: None)
    (outcome,) = run_batch(lambda member: job(jobs, member), members)
    if isinstance(outcome, Refusal):
        raise InputError(outcome.reason)
    files = {name: json.loads(outcome.report.with_name(f"{name}.json").read_bytes()) for name in written}
    return Result(outcome.status, outcome.verdict, tuple(files[written[0]]["warnings"]), outcome.report, **files)


def predict(
    case: PathName, model: PathName, out: PathName, *, dose: bool = False, choices: Choices | None = None
) -> Result:
    """With `dose`, the predicted dose.dcm lies beside the report."""
    return _one_case(
        lambda jobs, each: jobs.predict(each, dose), case, model, out, choices, ["prediction", "objectives"]
    )


def plan(
    case: PathName,
    model: PathName,
    out: PathName,
    *,
    engine: str = "builtin",
    rounds: int = 0,
    choices: Choices | None = None,
) -> Result:
    """A trial plan, and its check."""
    if engine not in ("builtin", "pyradplan"):
        raise InputError(f"The engine is 'builtin' or 'pyradplan', not {engine!r}.")
    chosen, written = EngineChoice(engine), ["qa", "prediction", "objectives"]
    return _one_case(lambda jobs, each: jobs.plan(each, False, chosen, rounds), case, model, out, choices, written)


def check(
    case: PathName, model: PathName, out: PathName, *, dose_file: PathName | None = None, choices: Choices | None = None
) -> Result:
    """Only a `status` of 0 is a pass: an incomplete check may have no flag."""
    other = None if dose_file is None else Path(dose_file)
    return _one_case(lambda jobs, each: jobs.check(each, other), case, model, out, choices, ["qa"])


def dvh(case: PathName, metrics: Sequence[str], *, choices: Choices | None = None) -> dict[str, Any]:
    """What `dvh --json` prints."""
    return json.loads(dvh_table.dvh([Path(case)], metrics, _settled(choices)).as_json())


def add_to_library(
    library: PathName, cohort: PathName, *, protocol: PathName | None = None, choices: Choices | None = None
) -> dict[str, str]:
    """Returns the cases that were passed over, each with the reason."""
    rules, settled = None if protocol is None else Path(protocol), _settled(choices)
    _, added = library_filling.add(Path(library), rules, [Path(cohort)], settled, {}, no_progress, tell_nobody)
    return _passed_over(added.passed_over)


def train(
    cohort: PathName,
    out: PathName,
    *,
    protocol: PathName | None = None,
    method: str = "voxel-trees",
    choices: Choices | None = None,
) -> dict[str, str]:
    """From a folder tree or a library. Returns the cases that were passed over, each with the reason."""
    members = find_members([Path(cohort)], _settled(choices))
    rules = training.protocol_for(members, None if protocol is None else Path(protocol))
    return _passed_over(training.train(members, rules, training.learners_for([method])[0], Path(out)).passed_over)
