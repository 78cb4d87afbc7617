"""From a model and the planner's corrections to the forecast that the window shows."""

from collections.abc import Sequence
from dataclasses import replace

from ...core import workflow
from ...core.base.errors import InputError, Notice
from ...core.protocol.choices import Choices
from ..installation import saved_corrections as remembered
from ..installation.site import Site
from .state import State


def blank(state: State, given: Choices, site: Site | None, doubts: Sequence[Notice]) -> State:
    """Without anything of an earlier prediction. Corrections outrank what is `given`, and that what is remembered."""
    if "not_spared" in state.corrections.model_fields_set:  # the window's ticks are the whole list
        given = given.model_copy(update={"not_spared": ()})
    choices, notices = given.overridden_by(state.corrections), tuple(doubts)
    if state.model and site:
        recalled, told = remembered.recall(site.records, state.case, state.model.protocol, choices)
        choices, notices = recalled.overridden_by(choices), (*notices, *told)
    kept = State(state.system, state.case, state.cards, state.card, state.model, choices, state.corrections)
    return replace(kept, problem="The prediction failed.", model_notices=notices)


def with_forecast(state: State) -> State:
    if state.model is None:
        return replace(
            state, problem="No model suits this plan's structures and fractions. Choose one, if there is any."
        )
    try:
        forecast = workflow.forecast(state.case, state.model, state.choices)
    except InputError as error:
        return replace(state, problem=str(error))
    return replace(state, forecast=replace(forecast, notices=(*state.model_notices, *forecast.notices)), problem="")
