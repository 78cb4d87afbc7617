"""The `train` and `validate` commands."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.analysis.library_review import ON_SPARING
from ..core.analysis.trials import cross_validate, hold_out, learning_curve
from ..core.analysis.validation import MethodValidation, validation_of
from ..core.errors import InputError
from ..core.methods import method_named
from ..core.methods.base import Method, PriorPlan, Progress, no_progress
from ..core.model import Validation
from ..core.model_file import encode_model, require_replaceable
from ..core.poor_plans import poor_finding
from ..core.protocol.schema import Protocol
from ..core.storage import require_writable, write_file, write_files
from ..core.training import Learner, as_one_of, train_model
from .batch import Refusal, run_batch
from .members import Member, Stored
from .protocols import load_protocol

Tell = Callable[[str, str], None]  # a case's name, and what the user should know of it


def tell_nobody(case: str, text: str) -> None:
    """For callers that show no messages."""


@dataclass(frozen=True)
class Trained:
    HEADER = ("Cross-validated", "Plans", "Mean dose error[Gy]", "Curve error[Gy]", "In band[%]", "Band width[Gy]", "")

    validation: Validation
    passed_over: tuple[Refusal, ...]

    def as_rows(self) -> Iterator[list[str]]:
        for key, accuracy in self.validation.structures.items():
            errors = (f"{gy:.2f}" for gy in (accuracy.mean_dose_error_gy, accuracy.curve_error_gy))
            band = f"{100 * accuracy.band_coverage:.0f}", f"{accuracy.band_width_gy:.1f}"
            yield [
                key,
                str(accuracy.plans),
                *errors,
                *band,
                f"{dropped} poor ones dropped" if (dropped := self.validation.refined.get(key)) else "",
            ]


def protocol_for(members: Sequence[Member], name_or_file: str | Path | None) -> Protocol:
    """A library brings its own."""
    if name_or_file is not None:
        return load_protocol(name_or_file)
    if not isinstance(members[0], Stored):
        raise InputError("Name the protocol with --protocol. The protocols command lists the shipped ones.")
    return members[0].library.protocol


def learners_for(methods: Sequence[str], options: Sequence[str] = (), refine: bool = False) -> list[Learner]:
    """Each NAME=VALUE goes to the methods that have that option; one that none has is refused."""
    kinds = [method_named(name) for name in dict.fromkeys(methods)]
    chosen = {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in options)}
    known = {name for kind in kinds for name in kind.options}
    return [
        Learner(
            kind, {name: value for name, value in chosen.items() if name in kind.options or name not in known}, refine
        )
        for kind in kinds
    ]


def read_plans(
    members: Sequence[Member], protocol: Protocol, method: type[Method] | None, progress: Progress, tell: Tell
) -> tuple[list[PriorPlan], list[Refusal]]:
    """A case that cannot be used is passed over, and told at once."""
    plans, refusals = [], []
    progress("Reading plans", 0, len(members))
    for result in run_batch(lambda member: member.prior_plan(protocol, method), members):
        if isinstance(result, Refusal):
            refusals.append(result)
            tell(result.case, f"passed over. {result.reason}")
        else:
            plans.append(as_one_of(len(members), result, method))
            for notice in result.notices:
                tell(result.name, notice.text)
        progress("Reading plans", len(plans) + len(refusals), len(members))
    return plans, refusals


def train(
    members: Sequence[Member],
    protocol: Protocol,
    learner: Learner,
    out: Path,
    progress: Progress = no_progress,
    tell: Tell = tell_nobody,
) -> Trained:
    require_writable(out)
    require_replaceable(out)
    if out.exists() and any(out.samefile(path) for member in members for path in member.paths):
        raise InputError(f"{out} is one of the input files. Choose another -o.")
    plans, refusals = read_plans(members, protocol, learner.method, progress, tell)

    def tell_of_poor(plan: PriorPlan, scores: dict[str, float]) -> None:
        found = "; ".join(f"{name} has a {poor_finding(plan, score)}" for name, score in scores.items())
        tell(plan.name, f"poor sparing: {found}. {'That is left out.' if learner.refine else ON_SPARING}")

    model = train_model(plans, protocol, learner, progress, tell_of_poor)
    write_file(out, encode_model(model))
    return Trained(model.validation, tuple(refusals))


@dataclass(frozen=True)
class Scheme:
    """`held_out` plans if there are any; else `folds`, where None leaves one patient out at a time."""

    folds: int | None = 5
    held_out: Sequence[Member] = ()
    with_learning_curve: bool = True

    def __str__(self) -> str:
        if self.held_out:
            return f"{len(self.held_out)} held-out plans"
        return f"{self.folds}-fold cross-validation" if self.folds else "leave-one-out"


def validate(
    members: Sequence[Member],
    protocol: Protocol,
    learners: Sequence[Learner],
    scheme: Scheme,
    out: Path,
    progress: Progress = no_progress,
    tell: Tell = tell_nobody,
) -> tuple[dict[str, MethodValidation], list[Refusal]]:
    """Writes validation.json and report.html. Methods that need only the geometry share one reading of the plans."""
    from .reports.validation import validation_files

    require_writable(out / "validation.json")
    read: dict[type[Method] | None, list[list[PriorPlan]]] = {}
    results, refusals = {}, {}
    for learner in learners:
        method, name = None if learner.method.is_geometric else learner.method, learner.method.name
        if method not in read:
            told = tell_nobody if read else tell
            cohorts = [
                read_plans(each, protocol, method, progress, told) for each in (members, scheme.held_out) if each
            ]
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
    counted = len(next(iter(read.values()))[0])
    write_files(out, validation_files(results, protocol, str(scheme), counted, list(refusals.values())))
    return results, list(refusals.values())
