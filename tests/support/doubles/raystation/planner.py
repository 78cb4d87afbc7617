"""What a test can see of RayStation and do to it, past the scripting API."""

import copy


class Planner:
    def __init__(self, site):
        self.site = site
        if site.plans:
            self.plan = site.plans[0]
            self.model, self.patient = self.plan.model, self.plan.case.patient
            self.remember()

    def state(self, which):
        site = self.site
        plans = [plan for index, plan in enumerate(site.plans) if which in (None, index, plan.Name)]
        if not plans:
            raise LookupError(f"There is no plan {which!r}")
        plan = plans[0]
        structures = {}
        for roi in plan.model.rois:
            volume = roi.shapes[plan.exam].volume if plan.exam in roi.shapes else 0.0
            structures[roi.Name] = {"type": roi.Type, "volume_cc": volume, "high_resolution": False}
        return {
            "objectives": [function.state() for function in plan.functions()],
            "structures": structures,
            "saves": site.saves,
            "edits": site.edits,
            "optimizations": site.optimizations,
            "compute_final_dose": plan.beam_sets[0].optimization.calculation.ComputeFinalDose,
            "runs": plan.beam_sets[0].optimization.runs,
            "auto_scale": plan.beam_sets[0].optimization.AutoScaleToPrescription,
            "crashed": site.link.crashed,
        }

    def move_contours(self, structure, mm):
        shapes = self.model.find(structure).shapes
        shapes[self.plan.exam] = shapes[self.plan.exam].moved(mm / 10)

    def approve(self):
        self.plan.approve()

    def switch_patient(self):
        self.patient.PatientID += "-other"

    def switch_plan(self):
        self.plan.Name += "-other"

    def set_fractions(self, count):
        self.plan.beam_sets[0].fractions = count

    def add_objective(self, objective):
        self.plan.add_objective(objective)

    def remove_objective(self, index):
        self.plan.functions()[index].remove()

    def set_weight(self, index, weight):
        self.plan.functions()[index].fields["Weight"] = float(weight)

    def make_robust(self, index):
        self.plan.functions()[index].robust = True

    def remove_structure(self, structure):
        roi = self.model.find(structure)
        for function in [function for plan in self.plan.case.plans for function in plan.functions()]:
            if function.roi is roi:
                function.remove()
        roi.remove()

    def remember(self):
        plans = self.plan.case.plans
        problems = [beam_set.optimization for plan in plans for beam_set in plan.beam_sets]
        functions = [function for problem in problems for function in problem.functions]
        self.memory = [(self.model, "rois", list(self.model.rois))]
        for owners, names in (
            (plans, ["on_grid"]),
            (problems, ["functions"]),
            (functions, ["deleted", "roi", "kind", "constraint", "robust", "Tag", "fields"]),
            (self.model.rois, ["deleted", "Name", "Type", "organ_type", "shapes", "rule", "made_from"]),
        ):
            self.memory += [(owner, name, _copy(getattr(owner, name))) for owner in owners for name in names]

    def reload(self):
        for item in [*self.model.rois, *(function for plan in self.plan.case.plans for function in plan.functions())]:
            item.deleted = True
        for owner, name, value in self.memory:
            setattr(owner, name, _copy(value))
        self.patient.unsaved = False

    def fail(self, call, after=0, times=1):
        self.site.link.failures[call] = after, times

    def slow(self, call, seconds):
        self.site.link.delays[call] = seconds

    def distort(self, factor):
        self.site.dose_factor = factor

    def distort_margins(self, mm):
        self.site.margin_error = mm


def _copy(value):
    return copy.copy(value) if isinstance(value, (list, dict)) else value
