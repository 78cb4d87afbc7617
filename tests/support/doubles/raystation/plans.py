"""Plans, beam sets, beams and prescriptions."""

import numpy as np

from .client import Api, Items, Record, choice, point, require, typed
from .dose import Dose, Grid
from .optimization import Function, PlanOptimization
from .rois import StructureSet

ENDS = {"HF": "HeadFirst", "FF": "FeetFirst"}
SIDES = {"S": "Supine", "P": "Prone", "DL": "DecubitusLeft", "DR": "DecubitusRight"}
ROTATIONS = {"CW": "Clockwise", "CC": "CounterClockwise", "NONE": "None"}


def _beam(beam):
    first, last = beam["points"][0], beam["points"][-1]
    return Record(
        Name=beam["name"],
        Number=beam["number"],
        BeamMU=beam["meterset"],
        BeamQualityId=beam["energy"],
        GantryAngle=first["gantry"],
        ArcStopGantryAngle=None if beam["rotation"] == "NONE" else last["gantry"],
        ArcRotationDirection=ROTATIONS[beam["rotation"]],
        InitialCollimatorAngle=first["collimator"],
        CouchRotationAngle=first["couch"],
        Isocenter=Record(Position=point(np.array(beam["isocenter"]) / 10)),
        Segments=Items(lambda: [Record() for _ in beam["points"]]),
    )


def _reversed(arc):
    rotation = {"CW": "CC", "CC": "CW"}[arc["rotation"]]
    return {**arc, "name": arc["name"] + " back", "rotation": rotation, "points": arc["points"][::-1]}


def _reference(prescription, model, changes):
    site = prescription["structure"] is None
    reference = Record(
        DoseValue=round(prescription["dose"] * 100, 6),
        PrescriptionType="DoseAtPoint" if site else "DoseAtVolume",
        DoseVolume=0.0 if site else 95.0,
        DoseAbsoluteVolume=0.0,
        RelativePrescriptionLevel=1.0,
        **({} if site else {"OnStructure": model.find(prescription["structure"])}),
    )
    vars(reference).update(changes or {})
    return reference


class BeamSet(Api):
    only = (("GetStructureSet", "2025"), ("GetTreatmentTechniqueType", "2025"))

    def __init__(self, plan, description, number, grid):
        self.plan, self.Number, self.grid = plan, number, grid
        self.DicomPlanLabel = plan.Name[:16] if number == 1 else f"{plan.Name[:13]}_{number}"
        self.fractions, self.has_dose, self.final = description["fractions"], bool(description["dose"]), True
        beams = [beam for beam in description["beams"] if not beam["setup"]]
        self.beams, self.imported = [_beam(beam) for beam in beams], description["imported"]
        self.final = not self.imported
        self.second_arcs = [_beam(_reversed(beam)) for beam in beams if description["dual_arcs"]]
        self.Beams = Items(lambda: self.beams, lambda beam: beam.Name)
        self.Modality, self.PlanGenerationTechnique = (
            description["modality"],
            "Conformal" if description["conformal"] else "Imrt",
        )
        photons = "DynamicArc" if any(beam["rotation"] != "NONE" for beam in beams) else "DMLC"
        photons = photons.replace("DMLC", "SMLC") if description["conformal"] else photons
        self.DeliveryTechnique = photons if self.Modality == "Photons" else "PencilBeamScanning"
        self.PatientPosition = ENDS[description["position"][:2]] + SIDES[description["position"][2:]]
        self.MachineReference = Record(MachineName=beams[0]["machine"] if beams else "Linac1")
        references = [
            _reference(each, plan.model, description["prescribed_as"]) for each in description["prescriptions"]
        ]
        self.prescribed = [getattr(reference, "OnStructure", None) for reference in references]
        self.Prescription = Record(
            PrimaryPrescriptionDoseReference=max(references, key=lambda reference: reference.DoseValue, default=None),
            PrescriptionDoseReferences=Items(lambda: references),
        )
        self.FractionDose = Dose(plan, [self], per_fraction=True)
        self.optimization = PlanOptimization(self)

    @property
    def Review(self):
        return self.plan.Review

    @property
    def FractionationPattern(self):
        return Record(NumberOfFractions=self.fractions) if self.fractions else None

    def HasImportedDose(self):
        return bool(self.imported)

    def IsApprovedToUseAsBackgroundDose(self):
        return self.imported == "clinical"

    def GetDoseGrid(self):
        return self.grid

    def GetPlanningExamination(self):
        return self.plan.exam

    def GetStructureSet(self):
        return self.plan.GetStructureSet()

    def GetTreatmentTechniqueType(self):
        return self.DeliveryTechnique.replace("DynamicArc", "VMAT")

    def BeamSetIdentifier(self):
        return f"{self.plan.Name}:{self.DicomPlanLabel}"

    def SetCurrent(self):
        self.plan.site.make_current(self.plan.case, self.plan, self)

    def SetAutoScaleToPrimaryPrescription(self, AutoScale):
        typed(AutoScale, bool, "AutoScale")
        self.plan.edit()
        self.optimization.AutoScaleToPrescription = AutoScale

    def ComputeDose(self, **options):
        if self.plan.site.link.version == "11B":
            allowed = {"ComputeBeamDoses", "DoseAlgorithm", "ForceRecompute"}
            choice(options.get("DoseAlgorithm"), "DoseAlgorithm", "CCDose")
        else:
            allowed = {"RunEntryValidation"}
        require(set(options) <= allowed, f"Unexpected keyword arguments {sorted(set(options) - allowed)}")
        require(self.has_dose, "The beams have no segments")
        require(options.get("ForceRecompute") or not self.final, "Dose has already been computed")
        self.plan.edit()
        self.plan.map_rois()
        self.final = True


class Plan(Api):
    only = (("GetStructureSet", "11B"), ("GetTotalDoseGrid", "2025"))

    def __init__(self, case, description):
        self.case, self.model, self.site = case, case.PatientModel, case.patient.site
        self.description, self.Name, self.background = description, description["plan"], description["background"]
        self.exam = self.model.examination(description)
        self.Review = None
        grid, optimized = (
            Grid(description["grid"] or self.default_grid(), self.site.folder),
            description["optimized_dose"],
        )
        self.optimized = optimized and (grid if optimized == description["grid"] else Grid(optimized, self.site.folder))
        self.beam_sets = [BeamSet(self, description, n + 1, grid) for n in range(description["beam_sets"])]
        self.BeamSets = Items(lambda: self.beam_sets, lambda beam_set: beam_set.DicomPlanLabel)
        # Reversed, since a problem's place says nothing of its beam set.
        self.PlanOptimizations = Items(lambda: [beam_set.optimization for beam_set in reversed(self.beam_sets)])
        self.total = Dose(self, self.beam_sets, per_fraction=False)
        prior = Items(lambda: [Record()] if description["prior_treatment"] else [])
        self.TreatmentCourse = Record(TotalDose=self.total, PriorTreatments=prior, only=(("PriorTreatments", "2025"),))
        for objective in description["objectives"]:
            self.add_objective(objective)
        self.map_rois()
        if description["approved"]:
            self.approve()

    def default_grid(self):
        extent = self.site.scenario["sets"][self.description["set"]]
        size = (np.subtract(extent["high"], extent["low"]) // 3 + 2).astype(int).tolist()
        return {"origin": extent["low"], "step": [3.0] * 3, "size": size}

    def add_objective(self, objective):
        problem = self.beam_sets[0].optimization
        problem.functions.append(Function(problem, **objective))

    def functions(self):
        return [function for beam_set in self.beam_sets for function in beam_set.optimization.functions]

    def map_rois(self):
        self.on_grid = {roi: roi.shapes.get(self.exam) for roi in self.model.rois}

    def approve(self):
        self.Review = Record(ApprovalStatus="Approved")
        for roi in self.model.rois:
            if self.exam in roi.shapes:
                roi.approved = roi.approved | {self.exam}

    def edit(self):
        require(self.Review is None, f"The plan '{self.Name}' is approved and cannot be changed")
        self.case.patient.edit()

    def GetStructureSet(self):
        return StructureSet(self.model, self.exam)

    def GetTotalDoseGrid(self):
        return self.total.InDoseGrid

    def SetCurrent(self):
        self.site.make_current(self.case, self, self.beam_sets[0])
