"""The `validate` command."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...core.base.errors import InputError
from ...core.commissioning.cross_validation import cross_validate, hold_out, learning_curve
from ...core.commissioning.validation import MethodValidation, validation_of
from ...core.methods.base import Method, PriorPlan, Progress, no_progress
from ...core.models.training import Learner
from ..inputs.cases import CaseSource, recorded
from ..reports.file_kinds import VALIDATION
from ..reports.report_folder import ReportFolder
from ..runtime.batch import Refusal, Tell, tell_nobody
from .train import protocol_for, read_plans


@dataclass
class Scheme:
    """How to test: in `folds`, on one patient at a time, or on `held_out` plans. The default is 5 folds."""

    folds: int | None = None
    leave_one_out: bool = False
    held_out: Sequence[CaseSource] = ()
    with_learning_curve: bool = True

    def __post_init__(self) -> None:
        if (self.folds is not None) + self.leave_one_out + bool(self.held_out) > 1:
            raise InputError("Give one of --folds, --leave-one-out and --held-out.")
        if self.folds is None and not self.leave_one_out:
            self.folds = 5

    def __str__(self) -> str:
        if self.held_out:
            return f"{len(self.held_out)} held-out plans"
        return f"{self.folds}-fold cross-validation" if self.folds else "leave-one-out"


def validate(
    cases: Sequence[CaseSource],
    protocol_name: str | Path | None,
    learners: Sequence[Learner],
    scheme: Scheme,
    out: Path,
    progress: Progress = no_progress,
    tell: Tell = tell_nobody,
) -> tuple[dict[str, MethodValidation], list[Refusal]]:
    """Writes validation.json and report.html. Methods that need only the geometry share one reading of the plans."""
    protocol = protocol_for(cases, protocol_name)
    folder = ReportFolder(out, "validation.json", "report.html", VALIDATION)
    read: dict[type[Method] | None, list[list[PriorPlan]]] = {}
    results, refusals = {}, {}
    for learner in learners:
        method, name = None if learner.method.is_geometric else learner.method, learner.method.name
        if method not in read:
            told = tell_nobody if read else tell
            cohorts = [read_plans(each, protocol, method, progress, told) for each in (cases, scheme.held_out) if each]
            read[method] = [plans for plans, _ in cohorts]
            refusals |= {refusal.case: refusal for _, refused in cohorts for refusal in refused}
        plans, *unseen = read[method]

        def staged(stage: str, done: int, total: int, name: str = name) -> None:
            progress(f"{name}: {stage.lower()}", done, total)

        if unseen and not unseen[0]:
            raise InputError("None of the held-out plans can be used.")
        if unseen:
            trials = hold_out(plans, unseen[0], protocol, learner, staged)
        else:
            trials = cross_validate(plans, protocol, learner, scheme.folds, staged)
        learning = learning_curve(plans, learner, staged) if scheme.with_learning_curve else {}
        results[name] = validation_of(trials, learning, protocol)
    ranked = dict(sorted(results.items(), key=lambda item: item[1].mean_dose_error_gy or 0))
    content = {"protocol": protocol.name, "scheme": str(scheme), "plans": len(next(iter(read.values()))[0])}
    content |= {"passed_over": recorded(list(refusals.values()), [*cases, *scheme.held_out]), "methods": ranked}
    curves = {name: each.learning_curve["all"] for name, each in ranked.items() if each.learning_curve["all"]}
    folder.write(content, "validation.html", learning=curves, **content)
    return results, list(refusals.values())
