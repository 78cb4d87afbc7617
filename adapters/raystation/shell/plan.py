"""The parts of a plan in RayStation, wherever a version keeps them."""

from __future__ import annotations

from typing import Any


def is_approved(plan: Any) -> bool:
    reviews = [each.Review for each in (plan, *plan.BeamSets)]
    return any(review is not None and review.ApprovalStatus == "Approved" for review in reviews)


class Refusal(Exception):
    """A request that the shell turns down. Its text goes to the planner."""


class OpenPlan:
    def __init__(self, patient: Any, case: Any, plan: Any) -> None:
        self.patient, self.case, self.plan = patient, case, plan
        self.beam_sets = list(plan.BeamSets)
        if not self.beam_sets:
            raise Refusal("The plan has no beam set. Add one, with its beams.")
        self.beam_set = self.beam_sets[0]
        self.examination = self.beam_set.GetPlanningExamination()

    @property
    def key(self) -> str:
        return f"{self.case.CaseName}/{self.plan.Name}"

    @property
    def fractions(self) -> int | None:
        pattern = self.beam_set.FractionationPattern
        return None if pattern is None else int(pattern.NumberOfFractions)

    @property
    def optimization(self) -> Any:
        label = self.beam_set.DicomPlanLabel
        for optimization in self.plan.PlanOptimizations:
            if any(each.DicomPlanLabel == label for each in optimization.OptimizedBeamSets):
                return optimization
        return None

    @property
    def geometries(self) -> Any:
        """The structures' shapes on the planning examination, which need not be the one on the screen."""
        return self.case.PatientModel.StructureSets[self.examination.Name].RoiGeometries

    @property
    def dose_values(self) -> Any:
        dose = self.beam_set.FractionDose
        return None if dose is None else dose.DoseValues

    @property
    def is_auto_scaled(self) -> bool:
        return bool(getattr(self.optimization, "AutoScaleToPrescription", False))

    @property
    def locked(self) -> str | None:
        if is_approved(self.plan):
            return "The plan is approved, so it can only be checked."
        return "The plan has no optimization to hold objectives." if self.optimization is None else None

    @property
    def unsupported(self) -> str | None:
        if len(self.beam_sets) > 1:
            return f"The plan has {len(self.beam_sets)} beam sets."
        if len(getattr(self.plan.TreatmentCourse, "PriorTreatments", None) or ()):  # from 2025
            return "The plan has a prior treatment."
        prescription = self.beam_set.Prescription
        stated = [] if prescription is None else [prescription, *prescription.PrescriptionDoseReferences]
        if any(getattr(each, "IsDeprecatedPrescriptionRelatingToBackgroundDose", False) for each in stated):
            return "The plan's prescription includes a background dose."
        optimization = self.optimization
        if hasattr(optimization, "GetBackgroundDose"):
            background = optimization.GetBackgroundDose()
        else:
            background = getattr(optimization, "BackgroundDose", None)
        is_empty = background is None or (isinstance(background, list) and not background)
        return None if is_empty else "The plan is optimized on top of a background dose."

    @property
    def tells_background(self) -> bool:
        optimization = self.optimization
        return optimization is None or any(
            hasattr(optimization, name) for name in ("GetBackgroundDose", "BackgroundDose")
        )
