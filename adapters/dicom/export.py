"""Pairs one case's files by their references, and reads them."""

from functools import cached_property
from pathlib import Path

from ...core.case import Case, PlannedDose
from ...core.errors import InputError, Notice
from ...core.grid import Dose
from .dose import read_dose, read_grid
from .files import DOSE, PLAN, STRUCTURES, RtFile, identify, names, reading
from .plan import Course, read_beams, read_course, treatment_beam_numbers
from .sources import Source
from .structures import StructureSet, read_structures
from .writing import TRIAL_COMMENTS

SET_REFERENCE, PLAN_REFERENCE = "ReferencedStructureSetSequence", "ReferencedRTPlanSequence"
_WHOLE_PLAN = ("PLAN", "FRACTION", "MULTI_PLAN")
_NAME_THEM = "Name the structure set, plan and dose that you mean, as files."


class Export:
    """`dose_file` takes the place of any dose among the case's files. Nothing here writes to the files."""

    def __init__(self, source: Source, dose_file: Path | None = None) -> None:
        self._source = source
        files, self._unreadable = survey(source)
        found = {kind: _once([file for file in files if file.kind == kind]) for kind in (STRUCTURES, PLAN, DOSE)}
        if dose_file is not None:
            if (given := _named(dose_file)) is None or given.kind != DOSE:
                raise InputError(f"{dose_file} is not a DICOM dose file.")
            found[DOSE] = [given]
        # A file that cannot be read may be a stray one, unless it could be the one that is lacking.
        if self._unreadable and (source.is_named_outright or not all(found.values())):
            raise InputError(self._unreadable[0])
        self.plan = _choose_plan(found[PLAN], found[DOSE])
        self.structure_set = self._choose_structure_set(found[STRUCTURES])
        own = [dose for dose in found[DOSE] if self.plan and self.plan.uid in dose.refers_to(PLAN_REFERENCE)]
        self.doses = _choose_doses(own or found[DOSE])

    @property
    def files(self) -> list[RtFile]:
        return [self.structure_set, *filter(None, [self.plan]), *self.doses]

    @cached_property
    def _structures(self) -> StructureSet:
        return read_structures(self.structure_set)

    @cached_property
    def frame_of_reference(self) -> str:
        """The one frame that contours, plan and dose share."""
        frames = set(self._structures.frames_of_reference)
        if len(frames) > 1:
            raise InputError(f"{names([self.structure_set])} has contours in several frames of reference.")
        for file in self.files[1:]:
            frames |= {file.text("FrameOfReferenceUID")} - {""}
            if len(frames) > 1:
                raise InputError(
                    f"{names([file])} and {names([self.structure_set])} are in different frames of reference, so "
                    "their coordinates do not belong together. Export both from the same plan."
                )
        return min(frames, default="")

    @property
    def identity(self) -> str:
        return f"{self.structure_set.text('PatientID')}\n{self.frame_of_reference}"

    def read_case(self, for_planning: bool = True) -> Case:
        """Planning needs a photon plan and its beams; a DVH needs no plan at all."""
        notices = self._confirm_one_patient(for_planning) + [Notice(text) for text in self._unreadable]
        if for_planning and self.plan is None:
            raise InputError("There is no plan (RTPLAN). Its beams and prescription are needed; export it too.")
        structures = self._structures
        is_own_set = self.plan is not None and self.plan.refers_to(SET_REFERENCE) in ([], [self.structure_set.uid])
        course = read_course(self.plan, structures.by_number, is_own_set) if self.plan else Course((), None)
        if self.plan and not is_own_set:
            notices.append(Notice(f"{names([self.plan])} was made on other contours than the ones named.", True))
        return Case(
            tuple(structures.by_number.values()),
            read_beams(self.plan) if self.plan and for_planning else (),
            course.prescriptions,
            course.fractions,
            read_grid(self.doses[0]) if self.doses and for_planning else None,
            self.structure_set.text("PatientID"),
            self.structure_set.text("PatientName").replace("^", " ").strip(),
            self.plan.text("RTPlanLabel") if self.plan else "",
            course.date,
            course.radiation,
            structures.passed_over,
            tuple(notices),
        )

    def read_dose(self) -> PlannedDose:
        if not self.doses:
            raise InputError("There is no dose (RTDOSE). Calculate the plan's dose, and export it too.")
        first = self.doses[0]
        summation = first.text("DoseSummationType")
        doses = [read_dose(file) for file in self.doses]
        is_as_named = self._source.is_named_outright and self.plan is None and len(doses) == 1
        if summation not in _WHOLE_PLAN and not is_as_named:
            self._require_every_beam()
        if any(dose.grid != doses[0].grid for dose in doses):
            raise InputError(f"The beam doses ({names(self.doses)}) are on different grids. Export the plan's dose.")
        stale = None
        if self.plan and first.refers_to(PLAN_REFERENCE) not in ([], [self.plan.uid]):
            other = "is a sum of several plans, not the dose of" if summation == "MULTI_PLAN" else "was not made for"
            stale = f"The dose {names([first])} {other} the plan {names([self.plan])}. Export both from one plan."
        elif self.plan and self.plan.refers_to(SET_REFERENCE) not in ([], [self.structure_set.uid]):
            stale = f"The dose {names([first])} was planned on other contours than {names([self.structure_set])}."
        total = Dose(doses[0].grid, sum((dose.gy for dose in doses[1:]), doses[0].gy))
        origin = (first.text(keyword) for keyword in ("Manufacturer", "TissueHeterogeneityCorrection"))
        return PlannedDose(
            total,
            stale,
            may_be_partial=summation != "PLAN",
            is_weighted=first.text("DoseType") == "EFFECTIVE",
            is_trial=first.text("DoseComment") in TRIAL_COMMENTS.values(),
            algorithm=", ".join(filter(None, origin)),
        )

    def _choose_structure_set(self, sets: list[RtFile]) -> RtFile:
        if not sets:
            raise InputError("There is no structure set (RTSTRUCT). Export it too.")
        wanted = self.plan.refers_to(SET_REFERENCE) if self.plan else []
        referred = [file for file in sets if file.uid in wanted]
        if self.plan and wanted and not referred and not self._source.is_named_outright:
            raise InputError(
                f"{names([self.plan])} refers to a structure set that is not here ({names(sets)} is another one). "
                f"Export the right one. To use these files together all the same, name them as files."
            )
        if len(referred or sets) > 1:
            raise InputError(f"There are several structure sets: {names(referred or sets)}. {_NAME_THEM}")
        return (referred or sets)[0]

    def _confirm_one_patient(self, for_planning: bool) -> list[Notice]:
        _ = self.frame_of_reference
        identified = [file for file in self.files if file.text("PatientID")]
        others = [file for file in identified if file.text("PatientID") != identified[0].text("PatientID")]
        if not others:
            return []
        text = f"{names(others)} and {names(identified[:1])} have different patient IDs"
        # Systems that import one scan may each give it their own ID; its study and frame still tie them together.
        studies = {file.text("StudyInstanceUID") for file in self.files}
        if self._source.is_named_outright and not for_planning and len(studies) == 1 and all(studies):
            return [Notice(f"{text}, though they share one study and one frame of reference.", True)]
        raise InputError(f"{text}. The files of one case must belong to one patient.")

    def _require_every_beam(self) -> None:
        covered = []
        for file in self.doses:
            if file.text("DoseSummationType") != "BEAM":
                kind = file.text("DoseSummationType") or "unstated"
                raise InputError(f"{names([file])} is a partial dose (of type {kind}). Export the plan's dose.")
            with reading(file.path):
                covered += [
                    int(beam.ReferencedBeamNumber)
                    for plan in file.dataset.get(PLAN_REFERENCE) or ()
                    for group in plan.get("ReferencedFractionGroupSequence") or ()
                    for beam in group.get("ReferencedBeamSequence") or ()
                ]
        references = {uid for file in self.doses for uid in file.refers_to(PLAN_REFERENCE)}
        if self.plan is None or references != {self.plan.uid}:
            raise InputError(f"{names(self.doses)}: beam doses can be summed only with their plan. Export it too.")
        if sorted(covered) != (wanted := sorted(treatment_beam_numbers(self.plan))):
            raise InputError(
                f"The beam doses cover beams {sorted(covered)}, but the plan has beams {wanted}. "
                "Export the plan's dose, or each beam's dose once."
            )


def survey(source: Source) -> tuple[list[RtFile], list[str]]:
    """The case's RT files, and a message for each file that cannot be read."""
    files, unreadable = [], []
    for path in source.paths:
        try:
            files += filter(None, [identify(path)])
        except InputError as error:
            unreadable.append(str(error))
    return files, unreadable


def _named(path: Path) -> RtFile | None:
    if not path.is_file():
        raise InputError(f"{path} does not exist or is not a file.")
    return identify(path)


def _once(files: list[RtFile]) -> list[RtFile]:
    """A second copy of a file is the same file. One UID with two contents stays a choice to be made."""
    kept: list[RtFile] = []
    for file in files:
        if not any(file.uid == other.uid and file.path.read_bytes() == other.path.read_bytes() for other in kept):
            kept.append(file)
    return kept


def _choose_plan(plans: list[RtFile], doses: list[RtFile]) -> RtFile | None:
    if len(plans) > 1:
        dosed = [plan for plan in plans if any(plan.uid in dose.refers_to(PLAN_REFERENCE) for dose in doses)]
        if len(dosed) != 1:
            choices = ", ".join(f"{plan.path.name} ('{plan.text('RTPlanLabel')}')" for plan in plans)
            raise InputError(f"There are several plans: {choices}. {_NAME_THEM}")
        return dosed[0]
    return plans[0] if plans else None


def _choose_doses(doses: list[RtFile]) -> list[RtFile]:
    """The plan's dose if there is one, else the beam doses. A file that only holds DVHs yields to a real dose."""
    doses = [dose for dose in doses if "PixelData" in dose.dataset] or doses
    whole = [dose for dose in doses if dose.text("DoseSummationType") in _WHOLE_PLAN]
    if len(whole) > 1:
        raise InputError(f"There are several doses: {names(whole)}. {_NAME_THEM}")
    return whole or doses
