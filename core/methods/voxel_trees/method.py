"""Fits and applies the two stages: a committee on voxels, then trees on curves."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar, Self

import numpy as np
from threadpoolctl import threadpool_limits

from ...anatomy.matched_case import MatchedCase
from ...dosimetry.dose import Dose
from ...geometry.grid import Array
from ...geometry.voxels import representatives
from ..base import Arrays, Estimates, PriorPlan, Progress, Subject
from .dvh_correction import CurveStage, RawCurve, raw_curves
from .ensemble import Ensemble, EnsembleFit
from .features import LOCAL, QUICK_DOSE
from .inputs import Inputs
from .progress import Tally
from .samples import MOST_VOXELS, FeatureBatch, PartSample, TrainingSample, sample_parts

_BODY_VOXELS, _VOXELS_PER_STRUCTURE = 7000, 700
_FEWEST_VOXELS = 50
_MOST_THREADS = 4
_STEPS_PER_PLAN = 4  # about what it takes to predict a plan, or to learn from its curves, in steps of a network

# Kept, since the dose of a patient is asked for straight after the curves.
_inputs = lru_cache(maxsize=1)(Inputs)


@dataclass(frozen=True, eq=False)
class VoxelTrees:
    name: ClassVar[str] = "voxel-trees"
    recipe: ClassVar[int] = 2
    is_geometric: ClassVar[bool] = False
    knows_beams: ClassVar[bool] = True
    options: ClassVar[Mapping[str, tuple[str, ...]]] = {}

    committee: Ensemble
    curve_stage: CurveStage

    @staticmethod
    def describe(patient: MatchedCase, dose: Dose | None) -> Arrays:
        """Returns the features and each part's sample; with a dose, also its value in each row and the rows to fit."""
        inputs, shuffled = _inputs(patient), np.random.default_rng(0).permutation
        scene = inputs.scene
        known = scene.in_body & (dose is not None and dose.grid.covered(scene.grid).ravel())
        body = shuffled(np.flatnonzero(known))[:_BODY_VOXELS]
        own, voxels = sample_parts(inputs.features, body)
        own |= vars(inputs.at(voxels))
        if dose is not None:
            cropped = {organ.optimized for organ in patient.organs if organ.optimized != organ.whole}
            samples = [PartSample.from_arrays(own, part.name).rows for part in patient.parts if part not in cropped]
            # A small structure's voxels are repeated, so that it counts as much as a large one.
            chosen = [np.resize(shuffled(rows), _VOXELS_PER_STRUCTURE) for rows in samples if len(rows)]
            taught = shuffled(np.concatenate([np.searchsorted(voxels, body), *chosen]))
            own["taught"] = taught[known[voxels[taught]]]
            own["dose"] = (dose.at(scene.grid.points_mm(voxels)) / patient.prescription_gy).astype(np.float32)
        return own

    @staticmethod
    def thinned(subject: Subject, share: float) -> Arrays:
        own, samples = subject.own, {}
        quick_dose = own["rows"][:, LOCAL].astype(np.float32) * own["rows"][:, QUICK_DOSE]
        for name in subject.parts:
            sample = PartSample.from_arrays(own, name)
            most = max(round(share * min(len(sample.rows), MOST_VOXELS)), _FEWEST_VOXELS)
            rows, cc = representatives(sample.rows, sample.cc, quick_dose[sample.rows], most)
            samples[name] = replace(sample, rows=rows, cc=cc)
        taught = own["taught"][: max(round(share * len(own["taught"])), _FEWEST_VOXELS)]
        kept = np.unique(np.concatenate([taught, *(sample.rows for sample in samples.values())]))
        thin = vars(FeatureBatch.from_arrays(own).at(kept)) | {
            "taught": kept.searchsorted(taught),
            "dose": own["dose"][kept],
        }
        for name, sample in samples.items():
            thin |= replace(sample, rows=kept.searchsorted(sample.rows)).arrays(name)
        return thin

    @classmethod
    def fit(
        cls, plans: Sequence[PriorPlan], folds: Sequence[int], options: Mapping[str, str], progress: Progress
    ) -> tuple[Self, list[Estimates]]:
        from joblib import cpu_count

        lessons = [TrainingSample.of(plan) for plan in plans]
        fits = {
            fold: EnsembleFit([each for each, own in zip(lessons, folds, strict=True) if own != fold], is_final=False)
            for fold in sorted(set(folds))
        }
        final, steps_for_plans = EnsembleFit(lessons, is_final=True), _STEPS_PER_PLAN * len(plans)
        tally = Tally(progress, sum(fit.steps for fit in (*fits.values(), final)) + 2 * steps_for_plans)
        raw: dict[tuple[int, str], RawCurve] = {}
        pool = ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS))
        try:
            # Each fit has one thread, so the model is the same on any number of cores.
            with threadpool_limits(1, "blas"):
                *waits, wait_for_final = (fit.start(pool, tally) for fit in (*fits.values(), final))
                for fold, wait in zip(fits, waits, strict=True):
                    committee = wait()
                    for index in (index for index, own in enumerate(folds) if own == fold):
                        curves = raw_curves(plans[index].subject, committee.dose(lessons[index].seen))
                        raw |= {(index, name): curves[name] for name in plans[index].achieved}
                        tally.step(_STEPS_PER_PLAN)
                achieved = np.array([plans[index].achieved[name] for index, name in raw])
                stage, estimates = CurveStage.fit(list(raw.values()), achieved, np.array([folds[i] for i, _ in raw]))
                tally.step(steps_for_plans)
                method = cls(wait_for_final(), stage)
        finally:
            tally.stop()
            pool.shutdown(cancel_futures=True)
        held_out: list[Estimates] = [{} for _ in plans]
        for (index, name), estimate in zip(raw, estimates, strict=True):
            held_out[index][name] = estimate
        return method, held_out

    def estimate(self, subject: Subject) -> Estimates:
        return self.curve_stage.estimates(
            raw_curves(subject, self.committee.dose(FeatureBatch.from_arrays(subject.own)))
        )

    def dose(self, patient: MatchedCase, estimates: Estimates, parts_only: bool = False) -> Dose:
        inputs = _inputs(patient)
        return inputs.scene.dose(lambda voxels: self.committee.dose(inputs.at(voxels)), estimates, parts_only)

    def tissue_dose(self, patient: MatchedCase, voxels: Array) -> Array:
        return self.committee.dose(_inputs(patient).at(voxels))

    def arrays(self) -> dict[str, Array]:
        return self.committee.arrays() | self.curve_stage.arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(Ensemble.from_arrays(arrays), CurveStage.from_arrays(arrays))
