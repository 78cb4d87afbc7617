"""Principal components of the DVH, regressed on those of the geometry, for three pieces of each organ apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np

from ...dosimetry.dvh import VOLUME_PERCENT
from ...geometry.grid import Array
from ..curve_tools import POINTS, curve_of, falling, samples_of
from .levels import level_factor
from .organ_models import FEWEST_SAMPLES, DistanceModel, Example, Guess, KindModel, Located, Options
from .per_organ import PerOrgan

_PIECES = _OVERLAP, _IN_FIELD, _OUT_OF_FIELD = range(3)
_FALL_OFFS_MM = (8, 30)
_AT_PERCENT = np.searchsorted(VOLUME_PERCENT, [0, 2, 5, *range(10, 100, 10), 95, 100])
_SCALARS = 6
_SHAPE_FEATURES = (len(_FALL_OFFS_MM) + 1) * len(_AT_PERCENT)
_FEATURES = _SHAPE_FEATURES + _SCALARS
_GEOMETRY_COMPONENTS, _DVH_COMPONENTS = 8, 5
_RIDGES = np.geomspace(1e-4, 10, 11)
_LEAST_VARIANCE = 1e-8


@dataclass(frozen=True, eq=False)
class _Piece:
    """`factor` turns a curve for a single level into one for this patient's levels."""

    chosen: Array
    share: float
    features: Array
    factor: Array


PieceSample = tuple[Array, Array, float]  # features, curve, and the piece's share of its organ


def _pieces(part: Located) -> dict[int, _Piece]:
    geometry, parts = part.geometry, part.subject.parts.values()
    which = np.where(geometry.distance_mm < 0, _OVERLAP, np.where(geometry.in_field, _IN_FIELD, _OUT_OF_FIELD))
    shares = np.bincount(which, geometry.share, len(_PIECES))
    levels = {p.prescribed: max(q.volume_cc for q in parts if q.prescribed == p.prescribed) for p in parts}
    target_cc = sum(cc for prescribed, cc in levels.items() if prescribed)
    overall = [shares[_OVERLAP], shares[_OUT_OF_FIELD], *np.log1p([geometry.volume_cc, target_cc, levels.get(1, 0)])]
    pieces = {}
    for piece in np.flatnonzero(shares).tolist():
        chosen = which == piece
        voxels, distance_mm = part.voxels[chosen], geometry.distance_mm[chosen]
        near_mm, beyond_mm = (
            -curve_of([(-mm, voxels.share)])[_AT_PERCENT] for mm in (distance_mm, geometry.beyond_mm[chosen])
        )
        nearness = [np.exp(-np.abs(near_mm) / mm) for mm in _FALL_OFFS_MM]
        factor = level_factor(voxels, distance_mm)
        features = np.r_[*nearness, 0.5 / (1 + np.exp(beyond_mm.clip(max=200) / 8)), *overall, factor.mean()]
        pieces[piece] = _Piece(chosen, shares[piece], features, factor)
    return pieces


def _components(centred: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """The leading directions as columns, and the variance along each."""
    variances, directions = np.linalg.eigh((centred.T * weights) @ centred)
    kept = np.flatnonzero(variances > _LEAST_VARIANCE)[-count:]
    return directions[:, kept], variances[kept]


def _regress(samples: Sequence[PieceSample]) -> tuple[Array, ...]:
    """One piece's row of each array of `Regressions`."""
    features, curves, shares = map(np.array, zip(*samples, strict=True))
    weights = np.sqrt(shares) / np.sqrt(shares).sum()  # a sliver's curve is mostly noise
    centre, mean_curve = weights @ features, weights @ curves
    offsets, missed = features - centre, curves - mean_curve

    shape, variances = _components(offsets[:, :_SHAPE_FEATURES], weights, _GEOMETRY_COMPONENTS)
    to_scores = np.zeros((_FEATURES, len(variances) + _SCALARS))
    to_scores[:_SHAPE_FEATURES, : len(variances)] = shape
    scalar_variances = weights @ offsets[:, _SHAPE_FEATURES:] ** 2
    to_scores[_SHAPE_FEATURES:, len(variances) :] = np.diag(0.1 / np.sqrt(scalar_variances + 1e-3))
    modes, _ = _components(missed, weights, _DVH_COMPONENTS)
    root = np.sqrt(weights)[:, None]
    slopes = _ridge(root * offsets @ to_scores, root * missed @ modes, weights)
    return centre, features.min(0), features.max(0), to_scores @ slopes @ modes.T, mean_curve


def _ridge(inputs: Array, outputs: Array, leverage_of_mean: Array) -> Array:
    """With the penalty that gives the least leave-one-out error."""
    left, singular, right = np.linalg.svd(inputs, full_matrices=False)
    projected = left.T @ outputs

    def error(ridge: float) -> float:
        kept = singular**2 / (singular**2 + ridge)
        residuals = (outputs - (left * kept) @ projected) / (1 - leverage_of_mean - left**2 @ kept).clip(1e-9)[:, None]
        return float((residuals**2).sum())

    return (right.T * (singular / (singular**2 + min(_RIDGES, key=error)))) @ projected


@dataclass(frozen=True, eq=False)
class Regressions(KindModel):
    """A row for each of the `pieces` that enough plans had. `slopes` has both sets of components multiplied in."""

    pieces: Annotated[Array, ("pieces?",)]
    centres: Annotated[Array, ("pieces?", _FEATURES)]
    least: Annotated[Array, ("pieces?", _FEATURES)]
    most: Annotated[Array, ("pieces?", _FEATURES)]
    slopes: Annotated[Array, ("pieces?", _FEATURES, POINTS)]
    mean_curves: Annotated[Array, ("pieces?", POINTS)]

    @classmethod
    def training_sample(cls, example: Example, options: Options) -> dict[int, PieceSample]:
        samples, geometry = {}, example.geometry
        for index, piece in _pieces(example).items():
            if (known := piece.chosen & np.isfinite(geometry.dose)).any():
                curve = curve_of([(geometry.dose[known], geometry.share[known])])
                samples[index] = piece.features, curve / piece.factor, piece.share
        return samples

    @classmethod
    def learn(cls, samples: Sequence[dict[int, PieceSample]], options: Options) -> Self:
        by_piece = {piece: [sample[piece] for sample in samples if piece in sample] for piece in _PIECES}
        rows = [(piece, *_regress(own)) for piece, own in by_piece.items() if len(own) >= FEWEST_SAMPLES]
        return cls(
            *(
                np.array([row[column] for row in rows], np.float32).reshape(len(rows), *map(int, shape[1:]))
                for column, shape in enumerate(cls.shapes().values())
            )
        )

    def guess(self, part: Located, tissue: DistanceModel) -> Guess:
        samples, learned = [], self.pieces.tolist()
        for index, piece in _pieces(part).items():
            if index in learned:
                row = learned.index(index)
                offsets = piece.features.clip(self.least[row], self.most[row]) - self.centres[row]
                curve = (self.mean_curves[row] + offsets @ self.slopes[row]) * piece.factor
                samples.append(samples_of(falling(curve).clip(0), piece.share))
            else:
                samples.append(tissue.dose_samples(part.voxels[piece.chosen]))
        return Guess(curve_of(samples, part.geometry.outside_share))


class PcaRegression(PerOrgan):
    name: ClassVar[str] = "pca-regression"
    organ_model = Regressions
