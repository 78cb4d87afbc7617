"""priorplan from Python. Each function does what the command of its name does, and writes the same files."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from ..core.base.errors import InputError
from ..core.library.entry import Selection
from ..core.methods.base import no_progress
from ..core.models.model_file import load_model
from ..core.naming.names import listed
from .commands import dvh as dvh_table
from .commands import library_add as library_filling
from .commands import train as training
from .commands.jobs import Jobs, Outcome, rows_of
from .commands.model_output import new_model
from .inputs.cases import Exported, exported, find_members
from .inputs.choices import ChoiceSources
from .inputs.engines import EngineChoice
from .reports.cohort import record_cohort
from .reports.cohort_record import RECORD
from .runtime.batch import Refusal, run_batch, tell_nobody

__all__ = [
    "Choices",
    "InputError",
    "Result",
    "add_to_library",
    "check",
    "dvh",
    "eligibility",
    "plan",
    "predict",
    "train",
]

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
    eligibility: dict[str, Any] | None = None


def _as_options(pairs: Mapping[str, object]) -> list[str]:
    return [f"{key}={value}" for key, value in pairs.items()]


def _settled(choices: Choices | None) -> ChoiceSources:
    own = choices or Choices()
    if own.fractions is not None and not (isinstance(own.fractions, int) and own.fractions > 0):
        raise InputError(f"The number of fractions cannot be {own.fractions!r}.")
    return ChoiceSources(_as_options(own.match), _as_options(own.prescription), own.fractions, None, own.not_spared)


def _passed_over(refusals: Sequence[Refusal]) -> dict[str, str]:
    return {each.case: each.reason for each in refusals}


def _one_case(
    job: Callable[[Jobs, Exported], Outcome],
    case: PathName,
    model: PathName,
    out: PathName,
    choices: Choices | None,
    any_regime: bool,
    written: Sequence[str],
    record: Callable[[Outcome | Refusal, Exported], None] | None = None,
) -> Result:
    members, told = exported([Path(case)], _settled(choices)), []
    if len(members) != 1:
        raise InputError(f"{case} holds {len(members)} cases: {listed(each.name for each in members)}. Name one.")
    jobs = Jobs(load_model(Path(model)), Path(out), lambda name, notices: told.extend(notices), any_regime)
    (outcome,) = run_batch(lambda member: job(jobs, member), members)
    if record:
        record(outcome, members[0])
    if isinstance(outcome, Refusal):
        raise InputError(outcome.reason)
    files = {name: json.loads(outcome.report.with_name(f"{name}.json").read_bytes()) for name in written}
    warnings = tuple(dict.fromkeys(notice.text for notice in told if notice.serious))
    return Result(outcome.status, outcome.verdict, warnings, outcome.report, **files)


def _require_among(allowed: tuple[str, str], value: str, name: str) -> None:
    if value not in allowed:
        raise InputError(f"The {name} is {allowed[0]!r} or {allowed[1]!r}, not {value!r}.")


def predict(
    case: PathName,
    model: PathName,
    out: PathName,
    *,
    dose: bool = False,
    export: bool = False,
    any_regime: bool = False,
    choices: Choices | None = None,
) -> Result:
    """With `dose`, the predicted dose.dcm lies beside the report; with `export`, the sheet and the template."""
    job = partial(Jobs.predict, with_dose=dose, with_exports=export)
    return _one_case(job, case, model, out, choices, any_regime, ["prediction", "objectives"])


def plan(
    case: PathName,
    model: PathName,
    out: PathName,
    *,
    engine: str = "builtin",
    objectives: str = "predicted",
    rounds: int = 0,
    any_regime: bool = False,
    choices: Choices | None = None,
) -> Result:
    """A trial plan, and its check."""
    _require_among(("builtin", "pyradplan"), engine, "engine")
    _require_among(("predicted", "protocol"), objectives, "kind of objectives")
    job = partial(Jobs.plan, fixed_objectives=objectives == "protocol", engine=EngineChoice(engine), rounds=rounds)
    return _one_case(job, case, model, out, choices, any_regime, ["qa", "prediction", "objectives"])


def check(
    case: PathName,
    model: PathName,
    out: PathName,
    *,
    dose_file: PathName | None = None,
    any_regime: bool = False,
    choices: Choices | None = None,
) -> Result:
    """Only a `status` of 0 is a pass: an incomplete check may have no flag."""
    dose = None if dose_file is None else Path(dose_file)

    def record(outcome: Outcome | Refusal, member: Exported) -> None:
        if (Path(out) / RECORD).is_file():
            record_cohort(Path(out), rows_of([outcome], [member], dose), Selection())

    return _one_case(partial(Jobs.check, dose_file=dose), case, model, out, choices, any_regime, ["qa"], record)


def eligibility(
    case: PathName, model: PathName, out: PathName, *, any_regime: bool = False, choices: Choices | None = None
) -> Result:
    """From contours alone. The answer is in `verdict`; `status` is 0 for a no as for a yes."""
    return _one_case(Jobs.eligibility, case, model, out, choices, any_regime, ["eligibility"])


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
    options: Mapping[str, object] | None = None,
    refine: bool = False,
    choices: Choices | None = None,
) -> dict[str, str]:
    """From a folder tree or a library. Returns the cases that were passed over, each with the reason."""
    (learner,) = training.learners_for([method], _as_options(options or {}), refine)
    members = find_members([Path(cohort)], _settled(choices))
    rules = training.protocol_for(members, None if protocol is None else Path(protocol))
    with new_model(Path(out)) as draft:
        return _passed_over(training.train(members, rules, learner, draft).passed_over)
