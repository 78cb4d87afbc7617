"""From prior plans to a model."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from importlib.metadata import version

from ..anatomy.landmarks import Anatomies
from ..anatomy.matched_case import MatchedCase
from ..anatomy.plan_traits import traits_of
from ..anatomy.whole_course import require_whole_course
from ..base.errors import InputError, Notice
from ..dosimetry.dvh import dvh_on_grid
from ..methods.base import Method, PriorPlan, Progress, subject_of
from ..methods.similar_patients import MOST_SIMILAR, SimilarPatients
from ..plan.case import PlannedDose
from ..protocol.schema import ClinicalProtocol
from .applicability import ModelRange
from .calibration import FEWEST_PLANS, calibrate
from .model import Model, Validation
from .outliers import poor_sparing
from .training_cohort import patients_of

FOLDS = 4
_LEAST_MEDIAN, _MOST_D95 = 0.85, 1.15  # of the prescription, in the highest level


@dataclass(frozen=True)
class Learner:
    """A method with its settings. To `refine` is to drop, per organ, the plans that spare it poorly, and fit again."""

    method: type[Method]
    chosen: Mapping[str, str] = field(default_factory=dict)
    refine: bool = False

    def __post_init__(self) -> None:
        for name, value in self.chosen.items():
            if value not in self.method.options.get(name, ()):
                known = "; ".join(f"{key}={'|'.join(values)}" for key, values in self.method.options.items())
                raise InputError(f"{self.method.name} has no option {name}={value}. It has: {known or 'none'}.")

    @property
    def options(self) -> dict[str, str]:
        return {name: self.chosen.get(name, values[0]) for name, values in self.method.options.items()}


def require_fit_to_learn(patient: MatchedCase, planned: PlannedDose) -> None:
    """Refuses a dose that is stale, is part of a course, or does not fit the prescription."""
    if planned.stale:
        raise InputError(planned.stale)
    require_whole_course(patient, planned)
    top = patient.levels[0]
    median_gy, d95_gy = dvh_on_grid(patient.voxels(top.whole), patient.grid, planned.dose).dose_at([50, 95])
    if median_gy < _LEAST_MEDIAN * top.prescription_gy or d95_gy > _MOST_D95 * top.prescription_gy:
        raise InputError(
            f"The dose does not fit the prescription: '{top.whole.name}' is prescribed {top.prescription_gy:g} Gy "
            f"and has a median of {median_gy:.1f} Gy. Export the dose of the whole course, or correct the prescription."
        )


def describe_plan(name: str, patient: MatchedCase, planned: PlannedDose, method: type[Method] | None) -> PriorPlan:
    """Returns the plan to learn from, with no achieved curve for what is unspared or leaves the dose grid."""
    require_fit_to_learn(patient, planned)
    unspared = {part for organ in patient.organs if not organ.is_spared for part in organ.parts}
    dvhs = {p: dvh_on_grid(patient.voxels(p), patient.grid, planned.dose) for p in patient.parts if p not in unspared}
    return PriorPlan(
        name,
        patient.case.patient_id,
        traits_of(patient),
        subject_of(patient, method, planned.dose),
        {part.name: dvh.curve_gy() / patient.prescription_gy for part, dvh in dvhs.items() if dvh.is_known},
        (
            *(notice for notice in patient.notices if notice.serious),
            *(Notice(str(missing)) for missing in patient.missing if missing.candidates),
        ),
    )


def in_order(plans: Sequence[PriorPlan]) -> tuple[list[PriorPlan], list[int]]:
    """Returns the plans ordered by content, so that files' names change nothing, and each one's patient number."""
    plans = sorted(plans, key=lambda plan: sha256(b"".join(c.tobytes() for c in plan.achieved.values())).digest())
    patients = patients_of(plans)
    if (count := len(set(patients))) < FEWEST_PLANS:
        raise InputError(
            f"Training needs usable plans of at least {FEWEST_PLANS} patients, told apart by ID and anatomy; "
            f"there {'is' if count == 1 else 'are'} {count}."
        )
    return plans, patients


def _without(plan: PriorPlan, organs: Iterable[str]) -> PriorPlan:
    keys = tuple(f"{plan.subject.parts[name].key}/" for name in organs)
    kept = {name: c for name, c in plan.achieved.items() if not f"{plan.subject.parts[name].key}/".startswith(keys)}
    return replace(plan, achieved=kept)


def train_model(
    plans: Sequence[PriorPlan],
    protocol: ClinicalProtocol,
    learner: Learner,
    progress: Progress,
    on_poor: Callable[[PriorPlan, dict[str, float]], None] | None = None,
) -> Model:
    """Fits and calibrates a model, in folds by patient. `on_poor` gets each poor plan, with its organs' scores."""
    plans, patients = in_order(plans)
    folds = [patient % FOLDS for patient in patients]
    fitted, held_out = learner.method.fit(plans, folds, learner.options, progress)
    poor = poor_sparing(plans, held_out)
    for plan, scores in zip(plans, poor, strict=True):
        if scores and on_poor:
            on_poor(plan, scores)
    poor = poor if learner.refine else [{} for _ in plans]
    refined = Counter(plan.subject.parts[name].key for plan, names in zip(plans, poor, strict=True) for name in names)
    if refined:
        plans = [_without(*pair) for pair in zip(plans, poor, strict=True)]
        stage = "Training without the poor plans"
        fitted, held_out = learner.method.fit(plans, folds, learner.options, lambda _, *steps: progress(stage, *steps))
    calibrations, accuracy = calibrate(plans, held_out, protocol)
    validation = Validation(
        plans=len(plans), patients=max(patients) + 1, folds=FOLDS, structures=accuracy, refined=dict(refined)
    )
    anatomies = tuple(sorted({plan.traits.anatomy for plan in plans}))
    similar = SimilarPatients.of(plans).at_most(MOST_SIMILAR)
    ranges, landmarks = ModelRange.of(plans), Anatomies.of([plan.traits.landmarks for plan in plans])
    return Model(
        protocol,
        fitted,
        learner.options,
        calibrations,
        validation,
        ranges,
        similar,
        anatomies,
        landmarks,
        version("priorplan"),
    )
