"""What priorplan proposes for a case before it is optimized: the prediction, the objectives and the notices."""

from collections.abc import Callable
from dataclasses import dataclass

from ..anatomy.matched_case import MatchedCase, Organ
from ..base.errors import Notice
from ..dosimetry.dvh import Dvh
from ..models.model import Model, PredictedDvh, Prediction
from ..plan.objective import Objective
from .organs import organ_objectives
from .targets import target_objectives


def objectives_for(
    patient: MatchedCase, prediction: Prediction | None, alpha_for: Callable[[Organ], float | None] = lambda _: None
) -> tuple[Objective, ...]:
    """Returns the targets' objectives and then each organ's, at the protocol's α unless `alpha_for` gives another."""
    organs = [item for each in patient.organs for item in organ_objectives(patient, each, prediction, alpha_for(each))]
    return (*target_objectives(patient), *organs)


@dataclass(frozen=True, eq=False)
class PlanProposal:
    """All that is known before optimizing. Serious notices come first."""

    model: Model
    patient: MatchedCase
    prediction: Prediction
    objectives: tuple[Objective, ...]
    notices: tuple[Notice, ...]
    lower_by: Model | None = None  # a second model, whose prediction stands for each organ where it is lower

    def learned_for(self, organ: Organ) -> PredictedDvh | None:
        """Of the region that is optimized, if the organ's objectives stem from a prediction."""
        dvh = organ.optimized and self.prediction.dvhs[organ.optimized]
        return dvh if dvh and dvh.is_learned and organ.is_spared else None

    def predicted_for(self, objective: Objective) -> PredictedDvh:
        return next(dvh for part, dvh in self.prediction.dvhs.items() if part.name == objective.structure)

    def aimed_at(self, objective: Objective, with_push: bool = True) -> Dvh:
        """The curve that a predicted objective stems from, times its alpha. A pushed one is not meant to be reached."""
        push = 1 if with_push else objective.push
        return Dvh.from_curve(self.predicted_for(objective).dose_gy * (objective.alpha or 1) / push)
