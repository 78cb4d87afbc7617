"""Dose grids, dose distributions and their DVH queries, in cm and cGy."""

from functools import cached_property

import numpy as np

from .client import Api, Record, choice, member_if, number, point, require, typed


class Grid(Api):
    """A scenario's grid, and the whole course's dose on it if there is a file."""

    def __init__(self, description, folder):
        self.description, self.folder = description, folder
        self.step, self.size = np.array(description["step"]) / 10, description["size"]
        self.corner = np.array(description["origin"]) / 10 - self.step / 2
        self.Corner, self.VoxelSize, self.NrVoxels = point(self.corner), point(self.step), point(self.size)
        self.shares = {}

    @cached_property
    def values(self):
        return np.fromfile(str(self.folder / self.description["file"]), "<f4").reshape(self.size[::-1]) * 100

    def distribution(self, shape):
        if shape not in self.shares:
            share = shape.occupancy(self.corner, self.step, self.size).ravel()
            indices = np.flatnonzero(share)
            total = share.sum(dtype=float)
            self.shares[shape] = Record(
                VoxelIndices=indices.astype(np.int32),
                RelativeVolumes=share[indices].astype(float) / (total or 1),
                TotalVolume=float(total * self.step.prod()),
            )
        return self.shares[shape]


class DoseValues(Api):
    only = (("IsClinical", "11B"), ("IsAccurate", "2025"))

    def __init__(self, dose):
        self.dose = dose
        self.IsClinical = self.IsAccurate = all(beam_set.final for beam_set in dose.beam_sets)

    @property
    def DoseData(self):
        return self.dose.values() if self.dose.plan.site.link.version == "11B" else self.dose.values().ravel()


class Dose(Api):
    """One fraction of one beam set, or all fractions of several."""

    def __init__(self, plan, beam_sets, per_fraction):
        self.plan, self.beam_sets, self.per_fraction = plan, beam_sets, per_fraction

    def values(self):
        require(self.DoseValues, "The dose distribution has no dose values")
        parts = [beam_set.grid.values for beam_set in self.beam_sets]
        require(len({part.shape for part in parts}) == 1, "The beam sets have different dose grids")
        return sum(parts) / np.float32((self.beam_sets[0].fractions or 1) if self.per_fraction else 1)

    def distribution(self, name):
        roi = self.plan.model.find(name)
        shape = roi.shapes.get(self.plan.exam)
        fresh = shape and shape is self.plan.on_grid.get(roi) and not shape.empty
        return self.InDoseGrid.distribution(shape) if fresh else None

    def samples(self, name):
        """Doses from hot to cold, and each one's share of the ROI. A stale or empty ROI silently gives zeros."""
        found, values = self.distribution(name), self.values()
        if not (found and found.TotalVolume):
            return np.zeros(1), np.zeros(1)
        doses = values.ravel()[found.VoxelIndices].astype(float)
        order = np.argsort(-doses)
        return doses[order], found.RelativeVolumes[order]

    @property
    def ForBeamSet(self):
        member_if(self.per_fraction)
        return self.beam_sets[0]

    @property
    def InDoseGrid(self):
        return self.beam_sets[0].grid

    @property
    def DoseValues(self):
        return DoseValues(self) if all(beam_set.has_dose for beam_set in self.beam_sets) else None

    def GetDoseGridRoi(self, RoiName):
        return Record(RoiVolumeDistribution=self.distribution(RoiName))

    def UpdateDoseGridStructures(self):
        self.plan.edit()
        self.plan.map_rois()

    def GetDoseStatistic(self, RoiName, DoseType):
        doses, shares = self.samples(RoiName)
        statistics = {"Min": doses[-1], "Max": doses[0], "Average": doses @ shares}
        return statistics[choice(DoseType, "DoseType", *statistics)]

    def GetDoseAtRelativeVolumes(self, RoiName, RelativeVolumes):
        volumes = [number(value, "RelativeVolumes", 0, 1) for value in typed(RelativeVolumes, list, "RelativeVolumes")]
        doses, shares = self.samples(RoiName)
        return np.interp(volumes, np.cumsum(shares) - shares / 2, doses)

    def GetRelativeVolumeAtDoseValues(self, RoiName, DoseValues):
        levels = np.array([number(value, "DoseValues", 0) for value in typed(DoseValues, list, "DoseValues")])
        doses, shares = self.samples(RoiName)
        return np.append(0, np.cumsum(shares)).clip(0, 1)[np.searchsorted(-doses, -levels, side="right")]
