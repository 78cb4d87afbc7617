"""The patient model: ROIs, their geometry on each examination, and ROI algebra."""

import functools
import itertools

import numpy as np

from .client import Api, Items, Record, Verbatim, choice, fields, number, point, require, typed
from .dose import Dose
from .shapes import Lattice, Mask, Shape, combine, margin

TYPES = (
    *("External", "Ptv", "Ctv", "Gtv", "Organ", "Avoidance", "Control", "Undefined", "Support", "Fixation", "Bolus"),
    *("Marker", "DoseRegion", "TreatedVolume", "IrradiatedVolume", "ContrastAgent", "Cavity", "FieldOfView"),
)
FROM_DICOM = {**{name.upper(): name for name in TYPES}, "IRRADVOLUME": "IrradiatedVolume"}
ORGAN_TYPES = {"Ptv": "Target", "Ctv": "Target", "Gtv": "Target", "Organ": "OrganAtRisk"}
SIDES = ("Inferior", "Superior", "Anterior", "Posterior", "Right", "Left")
NO_MARGIN = {"Type": "Expand", **dict.fromkeys(SIDES, 0)}
NO_EXPRESSION = {"Operation": "Union", "SourceRoiNames": [], "MarginSettings": NO_MARGIN}
ALGORITHMS = ("Auto", "Voxels", "Contours", "LineGrid")


class Examination(Api):
    def __init__(self, name, description):
        self.Name = name
        self.lattice = Lattice(description["low"][2] / 10, description["spacing"] / 10)


class PatientModel(Api):
    def __init__(self, case):
        self.case, self.patient = case, case.patient
        self.rois, self.examinations = [], {}

    def examination(self, plan):
        """The examination of a scenario's plan, with that plan's wishes for its ROIs carried out."""
        site = self.patient.site
        description = site.scenario["sets"][plan["set"]]
        if plan["set"] not in self.examinations:
            exam = self.examinations[plan["set"]] = Examination(f"CT {len(self.examinations) + 1}", description)
            points = np.fromfile(str(site.folder / description["file"]), "<f8").reshape(-1, 3) / 10
            for item in description["structures"]:
                roi = self.known(item["name"], FROM_DICOM.get(item["type"].replace("_", ""), "Undefined"))
                if item["sizes"]:
                    own = points[item["start"] : item["start"] + sum(item["sizes"])]
                    roi.shapes[exam] = Shape(exam.lattice, "contours", points=own, sizes=item["sizes"])
        exam = self.examinations[plan["set"]]
        for name in plan["empty"]:
            self.known(name, "Organ")
        for option, kind in (("voxel_shapes", "voxels"), ("mesh_shapes", "mesh")):
            for name in plan[option]:
                self.find(name).shapes[exam].kind = kind
        for name in plan["dirty"]:
            self.find(name).made_from[exam] = None
        return exam

    def known(self, name, kind):
        if all(roi.Name != name for roi in self.rois):
            self.rois.append(Roi(self, name, kind))
        return self.find(name)

    def find(self, name):
        found = [roi for roi in self.rois if roi.Name == name]
        require(found, f"There exists no ROI named '{name}'")
        return found[0]

    def taken(self, name):
        return any(roi.Name.lower() == name.lower() for roi in self.rois)

    def check_name(self, name):
        require(typed(name, str, "Name").strip() == name != "", f"'{name}' is not a valid ROI name")
        require(not self.taken(name), f"An ROI named '{name}' already exists")

    @property
    def RegionsOfInterest(self):
        return Items(lambda: self.rois, lambda roi: roi.Name)

    @property
    def StructureSets(self):
        return Items(lambda: [StructureSet(self, exam) for exam in self.examinations.values()], lambda s: s.exam.Name)

    def CreateRoi(self, Name, Color, Type, TissueName=None, RbeCellTypeName=None, RoiMaterial=None):
        self.check_name(Name)
        require(typed(Color, str, "Color").isalpha(), f"'{Color}' is not the name of a colour")
        choice(Type, "Type", *TYPES)
        require(Type != "External" or all(roi.Type != Type for roi in self.rois), "There is already an external ROI")
        self.patient.edit()
        return self.known(Name, Type)

    def GetUniqueRoiName(self, DesiredName):
        names = itertools.chain([DesiredName], (f"{DesiredName} ({n})" for n in itertools.count(1)))
        return next(name for name in names if not self.taken(name))


class StructureSet(Api):
    only = (("SubStructureSets", "2025"), ("ApprovedStructureSets", "11B"))

    def __init__(self, model, exam):
        self.model, self.exam = model, exam

    def identity(self):
        return StructureSet, self.exam

    def geometries(self, wanted):
        return Items(lambda: [Geometry(roi, self.exam) for roi in self.model.rois if wanted(roi)], lambda g: g.roi.Name)

    def approvals(self, member):
        approved = self.geometries(lambda roi: self.exam in roi.approved)
        subset = Record(Review=Record(ApprovalStatus="Approved"), **{member: approved})
        return [subset] if approved.fetch() else []

    @property
    def RoiGeometries(self):
        return self.geometries(lambda roi: True)

    @property
    def SubStructureSets(self):
        unapproved = Record(Review=None, RoiStructures=self.RoiGeometries)
        return Items(lambda: [*self.approvals("RoiStructures"), unapproved])

    @property
    def ApprovedStructureSets(self):
        return Items(lambda: self.approvals("ApprovedRoiStructures"))


class OrganData(Api):
    def __init__(self, roi):
        self.roi = roi

    @property
    def OrganType(self):
        return self.roi.organ_type

    def assign(self, name, value):
        choice(value, name, "Target", "OrganAtRisk", "Other", "Unknown")
        self.roi.edit()
        self.roi.organ_type = value


class Roi(Api):
    only = (("SetWallExpression", "2025"),)

    def __init__(self, model, name, kind):
        self.model, self.site, self.Name, self.Type = model, model.patient.site, name, kind
        self.organ_type = ORGAN_TYPES.get(kind, "Other")
        self.OrganData = OrganData(self)
        self.shapes, self.approved = {}, set()
        self.rule = None
        self.made_from = {}  # by examination: the rule and the shapes that a derived geometry came from

    def edit(self):
        require(not self.approved, f"The ROI '{self.Name}' is approved and cannot be changed")
        self.model.patient.edit()

    def assign(self, name, value):
        if name == "Name":
            self.model.check_name(value)
        else:
            require(name == "Type", f"The property {name} is read-only")
            choice(value, name, *TYPES)
        self.edit()
        setattr(self, name, value)

    def margin_of(self, settings):
        kind, *distances = fields(settings, "MarginSettings", "Type", *SIDES)
        distances = [number(value, "A margin", 0) for value in distances]
        expand = choice(kind, "Type", "Expand", "Contract") == "Expand"
        return expand, [value and max(value + self.site.margin_error / 10, 0) for value in distances]

    def expression_of(self, expression):
        operation, names, settings = fields(expression, "An expression", *NO_EXPRESSION)
        sources = [self.model.find(name) for name in typed(names, list, "SourceRoiNames")]
        return choice(operation, "Operation", "Union", "Intersection"), sources, self.margin_of(settings)

    def rule_of(self, a, b, operation, settings):
        if self.approved:
            self.site.link.crash(f"ROI algebra on the approved ROI '{self.Name}'")
        a, b = self.expression_of(a), self.expression_of(b)
        choice(operation, "ResultOperation", "Union", "Intersection", "Subtraction", "None")
        require(a[1], "Expression A has no source ROIs")
        require(bool(b[1]) == (operation != "None"), "Expression B must have sources unless ResultOperation is None")
        return a, b, operation, self.margin_of(settings)

    def margin_rule(self, source, settings):
        a = {"Operation": "Union", "SourceRoiNames": [source], "MarginSettings": settings}
        return self.rule_of(a, NO_EXPRESSION, "None", NO_MARGIN)

    def sources(self, rule, exam):
        return {roi: None if roi.deleted else roi.shapes.get(exam) for roi in rule[0][1] + rule[1][1]}

    def apply(self, rule, exam, algorithm):
        require(exam in self.model.examinations.values(), "Examination must be one of the case's examinations")
        choice(algorithm, "Algorithm", *ALGORITHMS)
        shapes = self.sources(rule, exam)
        for roi, shape in shapes.items():
            require(shape and not shape.empty, f"The source ROI '{roi.Name}' has no geometry on {exam.Name}")

        def side(operation, sources, settings):
            joined = functools.reduce(functools.partial(combine, operation), [shapes[roi].mask for roi in sources])
            return margin(joined, exam.lattice, *settings)

        def compute():
            a, b, operation, settings = rule
            joined = side(*a) if operation == "None" else combine(operation, side(*a), side(*b))
            return margin(joined, exam.lattice, *settings)

        self.edit()
        self.shapes[exam] = Shape(exam.lattice, "voxels", compute)
        self.made_from.pop(exam, None)

    def store(self, rule):
        require(self not in rule[0][1] + rule[1][1], "A derived ROI cannot depend on itself")
        self.edit()
        self.rule = rule

    def CreateAlgebraGeometry(
        self, Examination, Algorithm, ExpressionA, ExpressionB, ResultOperation, ResultMarginSettings, Resolution=None
    ):
        require(Resolution is None or self.site.link.version == "2025", "Unexpected keyword argument 'Resolution'")
        rule = self.rule_of(ExpressionA, ExpressionB, ResultOperation, ResultMarginSettings)
        self.apply(rule, Examination, Algorithm)

    def SetAlgebraExpression(self, ExpressionA, ExpressionB, ResultOperation, ResultMarginSettings):
        self.store(self.rule_of(ExpressionA, ExpressionB, ResultOperation, ResultMarginSettings))

    def CreateMarginGeometry(self, Examination, SourceRoiName, MarginSettings):
        self.apply(self.margin_rule(SourceRoiName, MarginSettings), Examination, "Auto")

    def SetMarginExpression(self, SourceRoiName, MarginSettings):
        self.store(self.margin_rule(SourceRoiName, MarginSettings))

    def SetWallExpression(self, SourceRoiName, OutwardDistance, InwardDistance):
        outer, inner = (
            {
                **NO_EXPRESSION,
                "SourceRoiNames": [SourceRoiName],
                "MarginSettings": {"Type": kind, **dict.fromkeys(SIDES, distance)},
            }
            for kind, distance in (("Expand", OutwardDistance), ("Contract", InwardDistance))
        )
        self.store(self.rule_of(outer, inner, "Subtraction", NO_MARGIN))

    def UpdateDerivedGeometry(self, Examination, Algorithm):
        if self.approved:
            self.site.link.crash(f"ROI algebra on the approved ROI '{self.Name}'")
        require(self.rule, f"The ROI '{self.Name}' has no expression")
        self.apply(self.rule, Examination, Algorithm)
        self.made_from[Examination] = self.rule, self.sources(self.rule, Examination)

    def CreateRoiGeometryFromDose(self, DoseDistribution, ThresholdLevel):
        values = typed(DoseDistribution, Dose, "DoseDistribution").values()
        hot = values >= number(ThresholdLevel, "ThresholdLevel", 0)
        exam, grid = DoseDistribution.plan.exam, DoseDistribution.InDoseGrid
        corner, step, lattice = grid.corner[::-1], grid.step[::-1], exam.lattice
        ends = [(end - lattice.corner) / lattice.step - 0.5 for end in (corner, corner + step * hot.shape)]
        start, stop = np.ceil(ends).astype(int)
        centers = [lattice.corner[a] + (np.arange(start[a], stop[a]) + 0.5) * lattice.step[a] for a in range(3)]
        nearest = [((centers[a] - corner[a]) / step[a]).astype(int).clip(0, hot.shape[a] - 1) for a in range(3)]
        self.edit()
        self.shapes[exam] = Shape(lattice, "voxels", lambda: Mask(start, hot[np.ix_(*nearest)]).trimmed())

    def DeleteRoi(self):
        beam_sets = [beam_set for plan in self.model.case.plans for beam_set in plan.beam_sets]
        if any(self in beam_set.prescribed for beam_set in beam_sets):
            self.site.link.crash(f"The prescription's ROI '{self.Name}' was deleted")
        used = any(f.roi is self for beam_set in beam_sets for f in beam_set.optimization.functions)
        require(not used, f"The ROI '{self.Name}' is used by an optimization function")
        self.edit()
        self.remove()

    def remove(self):
        self.model.rois.remove(self)
        self.deleted = True


class Geometry(Api):
    only = (("IsRoiGeometryEditable", "2025"),)

    def __init__(self, roi, exam):
        self.roi = self.OfRoi = roi
        self.exam = exam

    def identity(self):
        return self.roi, self.exam

    @property
    def deleted(self):
        return self.roi.deleted

    def shape(self):
        require(self.HasContours(), f"The ROI '{self.roi.Name}' has no geometry on {self.exam.Name}")
        return self.roi.shapes[self.exam]

    def HasContours(self):
        return self.exam in self.roi.shapes and not self.roi.shapes[self.exam].empty

    def IsRoiGeometryEditable(self):
        return self.exam not in self.roi.approved

    def GetRoiVolume(self):
        return self.shape().volume

    def GetBoundingBox(self):
        return [point(corner) for corner in self.shape().bounds()]

    def GetCenterOfRoi(self):
        return point(self.shape().center())

    def GetRoiGeometryAsVoxels(self, Corner, VoxelSize, NrVoxels):
        corner = [number(value, "Corner") for value in fields(Corner, "Corner", *"xyz")]
        step = [number(value, "VoxelSize", 1e-3) for value in fields(VoxelSize, "VoxelSize", *"xyz")]
        size = [typed(value, int, "NrVoxels") for value in fields(NrVoxels, "NrVoxels", *"xyz")]
        require(min(size) > 0 and np.prod(size, dtype=float) <= 512**3, "NrVoxels is out of range")
        return np.rint(self.shape().occupancy(corner, step, size) * 255).astype(np.uint8).ravel()

    def SetRepresentation(self, Representation):
        choice(Representation, "Representation", "Contours")
        shape = self.shape()
        self.roi.edit()
        self.roi.shapes[self.exam] = shape.shown_as("contours")

    @property
    def PrimaryShape(self):
        if not self.HasContours():
            return None
        return {"contours": ContourShape, "voxels": VoxelShape, "mesh": MeshShape}[self.shape().kind](self)


class PrimaryShape(Api):
    def __init__(self, geometry):
        self.roi, self.exam, self.shape = geometry.roi, geometry.exam, geometry.shape()

    def identity(self):
        return self.shape

    @property
    def DerivedRoiStatus(self):
        roi = self.roi
        if self.exam not in roi.made_from:
            return None
        current = roi.rule and roi.made_from[self.exam] == (roi.rule, roi.sources(roi.rule, self.exam))
        return Record(IsShapeDirty=not current)


class ContourShape(PrimaryShape):
    @property
    def Contours(self):
        return Verbatim([list(polygon) for polygon in self.shape.contours])


class VoxelShape(PrimaryShape):
    Corner = property(lambda self: point((self.exam.lattice.corner + self.shape.mask.start * self.step)[::-1]))
    VoxelSize = property(lambda self: point(self.step[::-1]))
    NrVoxels = property(lambda self: point(self.shape.mask.inside.shape[::-1]))
    VoxelValues = property(lambda self: self.shape.mask.inside.ravel() * np.uint8(255))
    step = property(lambda self: self.exam.lattice.step)


class MeshShape(PrimaryShape):
    """The mesh is the bounding box: its layout is not on record, so no script can rely on it."""

    @property
    def Vertices(self):
        return [point(corner) for corner in itertools.product(*zip(*self.shape.bounds()))]

    @property
    def Indices(self):
        faces = ((0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3))
        return np.array(faces, np.int32)[:, [0, 1, 2, 0, 2, 3]].ravel()
