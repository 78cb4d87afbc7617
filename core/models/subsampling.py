"""A large cohort shares out the voxels that a smaller one would have, so that every plan can be learned from."""

from dataclasses import replace

import numpy as np

from ..anatomy.ovh import Geometry
from ..geometry.voxels import representatives
from ..methods.base import Method, PriorPlan, Subject

PLANS_IN_FULL = 200
_FEWEST_SAMPLES = 200


def as_one_of(cohort_size: int, plan: PriorPlan, method: type[Method] | None) -> PriorPlan:
    """Returns the plan with its share of a cohort's voxels. Its achieved curves stay exact."""
    if cohort_size <= PLANS_IN_FULL:
        return plan
    subject, share = plan.subject, PLANS_IN_FULL / cohort_size
    parts = {name: _thinned(geometry, share) for name, geometry in subject.parts.items()}
    features = method.default_settings.subsampled(subject, share) if method else subject.features
    return replace(plan, subject=Subject(subject.level_doses, parts, _thinned(subject.tissue, share), features))


def _thinned(geometry: Geometry, share: float) -> Geometry:
    count = len(geometry.share)
    most = max(round(share * count), _FEWEST_SAMPLES)
    kept, shares = representatives(np.arange(count), geometry.share, geometry.distance_mm, most)
    sampled = {name: getattr(geometry, name)[..., kept] for name in ("level_mm", "slice_mm", "beyond_mm", "dose")}
    return replace(geometry, share=shares, **sampled)
