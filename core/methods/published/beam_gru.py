"""One recurrent network for all organs, from their DVHs under nine single beams to the planned DVH (Cao 2020)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import PositiveInt

from ...anatomy.matched_case import MatchedCase, Roi
from ...base.errors import InputError
from ...dose_engine import kernels
from ...dose_engine.beam_model import BeamModel, BeamSettings
from ...dosimetry.dose import Dose
from ...dosimetry.dvh import Dvh
from ...geometry.distance import signed_distance
from ...geometry.grid import Array
from ...plan.case import Beam
from ..base import Arrays, Estimates, FeatureSettings, PriorPlan, Progress
from ..curve_tools import curve_of, falling, section
from .gru_network import BEAMS, WEIGHTS, WINDOW, import_torch, run_network, train_network
from .organ_models import DistanceModel, Example, Guess, KindModel, Located, Options
from .per_organ import PerOrgan

STEP_PERCENT = np.arange(0.05, 100, 0.1)
_OUTPUT_RANGE = 0.8  # doses are mapped to within this, since a GRU only approaches -1 and 1
# The first step is repeated while the state leaves zero, or the maximum dose would come out too low.
_LEAD_IN = WINDOW
_STEPS = np.arange(-_LEAD_IN, len(STEP_PERCENT)).clip(0)


class SingleBeamSettings(FeatureSettings):
    """At most `part_voxels` stand for a structure."""

    beam: BeamSettings = BeamSettings(aperture_margin_mm=5.0)
    part_voxels: PositiveInt = 20_000

    def features(self, patient: MatchedCase, dose: Dose | None) -> Arrays:
        centre = patient.working.grid.points_mm(patient.working.voxels(patient.all_targets).indices).mean(0)
        # Angles are to the patient, whatever the plan's own beams and the position on the couch.
        beams = [Beam(tuple(centre.tolist()), 360 * index / BEAMS) for index in range(BEAMS)]
        return _curves(patient, BeamModel(beams, patient.body, patient.all_targets, self.beam), self.part_voxels)


def _curves(patient: MatchedCase, model: BeamModel, most_voxels: int) -> Arrays:
    """By each organ part's name: (step, beam) in shares of the prescription, which all beams together give to D98."""
    fluence, in_body = model.blur(_conformal_fluence(model, patient)), patient.working.centres_in(patient.body).ravel()

    def doses_in(part: Roi) -> tuple[Array, Array]:
        """(beam, voxel) and each voxel's volume, inside the body."""
        voxels = patient.working.voxels(part.region)
        kept = np.flatnonzero(in_body[voxels.indices])
        kept = np.random.default_rng(0).permutation(kept)[:most_voxels]
        doses = np.zeros((BEAMS, len(kept)), np.float32)
        for view, spots in enumerate(model.spots(patient.working.grid.points_mm(voxels.indices[kept]))):
            kernels.gather(spots, fluence[view : view + 1], doses[view])
        return doses, voxels.cc[kept]

    top = patient.levels[0].whole
    doses, cc = doses_in(top)
    d98 = float(Dvh.of(doses.sum(0), cc).dose_at(98)) if len(cc) else 0.0
    if not d98 > 0:
        raise InputError(f"Conformal beams give '{top.name}' no dose. Check that it lies inside the body contour.")
    curves = {}
    for part in (part for organ in patient.organs for part in organ.parts):
        doses, cc = doses_in(part)
        columns = [Dvh.of(dose, cc).dose_at(STEP_PERCENT) if len(cc) else 0 * STEP_PERCENT for dose in doses]
        curves[part.name] = (np.column_stack(columns) / d98).astype(np.float32)
    return curves


def _conformal_fluence(model: BeamModel, patient: MatchedCase) -> Array:
    """Field in field: a beamlet is as strong as the highest level that it sees."""
    fluence = model.aperture * np.float32(patient.levels[-1].prescription_gy / patient.prescription_gy)
    for level in patient.levels[-2::-1]:
        points = patient.working.grid.points_mm(patient.working.voxels(level.whole.region).indices)
        for beamlets, spots in zip(fluence, model.spots(points), strict=True):
            outline = np.zeros_like(beamlets)
            outline[tuple(np.rint(spots[0, :, :2]).astype(int).T)] = 1
            opened = signed_distance(outline, (model.settings.beamlet_mm,) * 2) <= model.settings.aperture_margin_mm
            beamlets[opened] = level.prescription_gy / patient.prescription_gy
    return fluence


def _inputs(part: Located) -> Array:
    """Roughly between -1 and 1."""
    return 2 * BEAMS * part.subject.features[part.name][_STEPS] - 1


@dataclass(frozen=True, eq=False)
class Network(KindModel):
    """It sees and predicts what lies inside the body. `hottest` is the library's highest organ dose."""

    weights: Annotated[Array, (WEIGHTS,)]
    hottest: Annotated[Array, ()]

    @classmethod
    def training_sample(cls, example: Example, options: Options) -> tuple[Array, Array]:
        return _inputs(example), section(example.achieved, 0, 1 - example.geometry.outside_share, STEP_PERCENT[_STEPS])

    @classmethod
    def learn(cls, samples: Sequence[tuple[Array, Array]], options: Options) -> Self:
        sequences, doses = map(np.array, zip(*samples, strict=True))
        hottest = max(doses.max(), 0.01)
        return cls(train_network(sequences, _OUTPUT_RANGE * (2 * doses / hottest - 1)), np.array(hottest))

    def guess(self, part: Located, tissue: DistanceModel) -> Guess:
        doses = (run_network(self.weights, _inputs(part))[_LEAD_IN:] / _OUTPUT_RANGE + 1) / 2 * self.hottest
        outside = part.geometry.outside_share
        shares = np.full(len(doses), (1 - outside) / len(doses))
        return Guess(curve_of([(falling(doses).clip(0), shares)], outside))


class BeamGru(PerOrgan):
    name: ClassVar[str] = "beam-gru"
    is_geometric: ClassVar[bool] = False
    default_settings: ClassVar[FeatureSettings] = SingleBeamSettings()
    organ_model = Network

    @staticmethod
    def kind_of(key: str) -> str:
        return "organ"

    @classmethod
    def fit(
        cls, plans: Sequence[PriorPlan], folds: Sequence[int], options: Mapping[str, str], progress: Progress
    ) -> tuple[Self, list[Estimates]]:
        import_torch()  # before any other work
        return super().fit(plans, folds, options, progress)
