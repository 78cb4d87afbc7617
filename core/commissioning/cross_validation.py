"""Predictions for plans that the method had not seen. The split is always by patient."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..anatomy.ovh import Geometry
from ..base.errors import InputError
from ..dosimetry.dvh import Dvh
from ..geometry.grid import Array
from ..methods.base import Estimate, Estimates, PriorPlan, Progress, no_progress
from ..models.calibration import FEWEST_PLANS, POOLED, Calibration, calibrate, calibration_for
from ..models.training import FOLDS, Learner, in_order, train_model
from ..models.training_cohort import patients_of
from ..protocol.schema import ClinicalProtocol

_CALIBRATION_GROUPS = 5


@dataclass(frozen=True, eq=False)
class Trial:
    """One structure of one plan, with a calibration that owes nothing to that plan's error."""

    plan: PriorPlan
    part: str
    estimate: Estimate
    calibration: Calibration

    @property
    def geometry(self) -> Geometry:
        return self.plan.subject.parts[self.part]

    @property
    def achieved(self) -> Array:
        return self.plan.achieved[self.part]

    @property
    def prescription_gy(self) -> float:
        return self.plan.traits.prescription_gy

    def dvhs(self) -> tuple[Dvh, Dvh]:
        """Returns the predicted and the achieved DVH, in Gy."""
        predicted, achieved = (curve * self.prescription_gy for curve in (self.estimate.curve, self.achieved))
        return Dvh.from_curve(predicted, self.geometry.volume_cc), Dvh.from_curve(achieved, self.geometry.volume_cc)


def _trials(plan: PriorPlan, estimates: Estimates, calibrations: dict[str, Calibration]) -> list[Trial]:
    return [
        Trial(plan, name, estimates[name], calibration_for(plan.subject.parts[name].key, calibrations))
        for name in plan.achieved
    ]


def cross_validate(
    plans: Sequence[PriorPlan], protocol: ClinicalProtocol, learner: Learner, folds: int | None, progress: Progress
) -> list[Trial]:
    """Predicts each plan without its fold, with bands from other patients. `folds=None` leaves one patient out."""
    plans, patients = in_order(plans)
    if folds is not None and not 2 <= folds <= max(patients) + 1:
        raise InputError(f"--folds must lie between 2 and the {max(patients) + 1} patients.")
    own_folds = [patient % folds if folds else patient for patient in patients]
    _, held_out = learner.method.fit(plans, own_folds, learner.options, progress)
    groups, trials = np.array(own_folds) % _CALIBRATION_GROUPS, []
    for group in np.unique(groups):
        others = np.flatnonzero(groups != group)
        calibrations, _ = calibrate([plans[i] for i in others], [held_out[i] for i in others], protocol)
        for index in np.flatnonzero(groups == group):
            trials += _trials(plans[index], held_out[index], calibrations)
    return trials


def hold_out(
    plans: Sequence[PriorPlan],
    unseen: Sequence[PriorPlan],
    protocol: ClinicalProtocol,
    learner: Learner,
    progress: Progress,
) -> list[Trial]:
    """Trains on `plans` and predicts the `unseen` ones. Refuses a patient who is in both."""
    patients = patients_of([*plans, *unseen])
    known = set(patients[: len(plans)])
    if shared := [plan.name for plan, patient in zip(unseen, patients[len(plans) :], strict=True) if patient in known]:
        raise InputError(f"These held-out plans are of patients in the training cohort: {', '.join(shared)}.")
    model = train_model(plans, protocol, learner, progress)
    return [
        trial for plan in unseen for trial in _trials(plan, model.method.estimate(plan.subject), model.calibrations)
    ]


def learning_curve(plans: Sequence[PriorPlan], learner: Learner, progress: Progress) -> dict[int, list[Trial]]:
    """Returns trials by the number of plans trained on: 1/8, 1/4, 1/2 and all of the untested patients."""
    plans, patients = in_order(plans)
    tested = [plan for plan, patient in zip(plans, patients, strict=True) if patient % FOLDS == 0]
    others = sorted({patient for patient in patients if patient % FOLDS})
    sizes = sorted({size for part in (8, 4, 2, 1) if (size := len(others) // part) >= FEWEST_PLANS - 1})
    unused, curve = {POOLED: Calibration(plans=0, quantiles=(0.0,) * 9, flag_above=0)}, {}
    for step, size in enumerate(sizes):
        progress("Learning curve", step, len(sizes))
        folds = {patient: index % FOLDS for index, patient in enumerate(others[:size])}
        used = {plan: folds[patient] for plan, patient in zip(plans, patients, strict=True) if patient in folds}
        fitted, _ = learner.method.fit(list(used), list(used.values()), learner.options, no_progress)
        curve[len(used)] = [trial for plan in tested for trial in _trials(plan, fitted.estimate(plan.subject), unused)]
        progress("Learning curve", step + 1, len(sizes))
    return curve
