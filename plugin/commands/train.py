"""The `train` command."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...core.base.atomic_write import write_file
from ...core.base.errors import InputError
from ...core.commissioning.library_review import ON_SPARING
from ...core.methods.base import Method, PriorPlan, Progress, no_progress
from ...core.methods.registry import method_named
from ...core.methods.similar_patients import MOST_PEERS
from ...core.models.disk_arrays import Shelf
from ...core.models.model import Validation
from ...core.models.model_file import encode_model
from ...core.models.outliers import poor_finding
from ...core.models.subsampling import PLANS_IN_FULL, as_one_of
from ...core.models.training import Learner, train_model
from ...core.models.training_cohort import misfits, mixtures, repeated_patients
from ...core.protocol.schema import ClinicalProtocol
from ..inputs.cases import CaseSource, Stored
from ..inputs.protocols import load_protocol
from ..runtime.batch import Refusal, Tell, release_workers, run_stage, tell_nobody

_MANY_PLANS = 50  # training on fewer is over before idle workers' memory matters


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


def protocol_for(members: Sequence[CaseSource], name_or_file: str | Path | None) -> ClinicalProtocol:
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
    members: Sequence[CaseSource],
    protocol: ClinicalProtocol,
    method: type[Method] | None,
    progress: Progress,
    tell: Tell,
) -> tuple[list[PriorPlan], list[Refusal]]:
    """A case that cannot be used, or does not belong with the others, is passed over and told."""
    refusals: list[Refusal] = []

    def read_all(stage: str, some: Sequence[CaseSource]) -> Iterator[tuple[PriorPlan, CaseSource]]:
        shelf, count = Shelf(), len(some)

        def read(member: CaseSource) -> PriorPlan:
            return as_one_of(count, member.prior_plan(protocol, method), method)

        for member, result in run_stage(stage, read, some, progress):
            if isinstance(result, Refusal):
                refusals.append(result.told(tell))
            else:
                yield replace(result, subject=replace(result.subject, own=shelf.keep(result.subject.own))), member

    found: dict[PriorPlan, CaseSource] = {}
    for plan, member in read_all("Reading plans", members):
        found[plan] = member
        for notice in plan.notices:
            tell(plan.name, notice.text)
    for text in mixtures([plan.traits for plan in found]):
        tell("Note", text)
    for plan, reason in misfits(list(found), protocol).items():
        refusals.append(Refusal(found.pop(plan).name, reason).told(tell))
    if len(members) > max(len(found), PLANS_IN_FULL):
        # They were thinned as if every case were usable, which is only known once all are read.
        usable = list(found.values())
        found.clear()
        found.update(read_all("Reading the usable plans again", usable))
    plans = list(found)
    if len(plans) > PLANS_IN_FULL:
        sampled = f"each of these {len(plans)} plans is used with a sample of its voxels"
        tell("Note", f"{sampled}, as there are over {PLANS_IN_FULL}.")
    if len(members) > _MANY_PLANS:
        release_workers()
    for text in repeated_patients(plans):
        tell("Note", text)
    return plans, refusals


def train(
    members: Sequence[CaseSource],
    protocol: ClinicalProtocol,
    learner: Learner,
    out: Path,
    progress: Progress = no_progress,
    tell: Tell = tell_nobody,
) -> Trained:
    """`out` is a path that `model_output.new_model` has yielded."""
    plans, refusals = read_plans(members, protocol, learner.method, progress, tell)

    def tell_of_poor(plan: PriorPlan, scores: dict[str, float]) -> None:
        found = "; ".join(f"{name} has a {poor_finding(plan, score)}" for name, score in scores.items())
        tell(plan.name, f"poor sparing: {found}. {'That is left out.' if learner.refine else ON_SPARING}")

    model = train_model(plans, protocol, learner, progress, tell_of_poor)
    write_file(out, encode_model(model))
    if len(plans) > MOST_PEERS:
        tell("Note", f"as similar patients to show, the model keeps {MOST_PEERS} for each organ, over all overlaps.")
    return Trained(model.validation, tuple(refusals))
