"""A planner's work on one open plan: what each control of the window does. It knows nothing of Qt."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...adapters.link.channel import LinkLost
from ...core import workflow
from ...core.anatomy.whole_course import require_whole_course
from ...core.audit.audit_log import Kind, PlanRecords
from ...core.base.errors import InputError, Notice
from ...core.commissioning.dvh_crosscheck import Measure, self_test, summary
from ...core.models.model_file import load_model, read_card
from ...core.models.selection import ModelCard, propose
from ...core.objectives.adjustments import Tuning
from ...core.objectives.proposal import PlanProposal
from ...core.plan.case import PlannedDose
from ...core.plan.planning_system import PlanningSystem
from ...core.protocol.choices import Choices
from ...core.qa.check import dvhs_of
from ...core.replanning.rounds import ImprovingStopped, Write, improve
from ..installation import saved_corrections as remembered
from ..installation.site import Site, model_cards
from . import predicting, provenance
from .comparison_plans import rival
from .state import State

BEFORE = "This plan, before optimizing"


class PlanningSession:
    """Each action replaces `state` whole, so that the window can read it at any time."""

    def __init__(
        self,
        system: PlanningSystem,
        models: Path,
        measure: Measure,
        site: Site | None = None,
        records: PlanRecords | None = None,
        given: Choices | None = None,
    ) -> None:
        self._system, self._measure, self.site, self._records = system, measure, site, records
        self._given, self._before = given or Choices(), None
        case, (cards, notices) = system.read_case(), model_cards(models)
        self.state, self._unread = State(system.name, case, tuple(cards)), notices
        card, doubts = (cards[0], []) if models.is_file() and cards else propose(cards, case, self._given)
        if last := provenance.last_apply(self.state, system.standing(()).applied_with):
            self._take(last.card, [*(doubts if last.card is card else ()), last.notice], last.corrections)
            self._set(tuning=last.tuning)
        else:
            self._take(card, doubts, Choices())

    def choose_model(self, card: ModelCard) -> None:
        is_alike = self.state.card and self.state.card.protocol.name == card.protocol.name
        self._take(card, [], self.state.corrections if is_alike else Choices())

    def correct(self, corrections: Choices) -> None:
        self._set(corrections=corrections)
        self._predict()

    def remember(self) -> None:
        state = self.state
        assert self.site and state.model
        who = self._records.who if self._records else ""
        self._tell(*remembered.remember(self.site.records, state.case, state.model.protocol, state.corrections, who))

    def read_again(self) -> None:
        self._tell()
        self._system.read_again()
        if (case := self._system.read_case()) is self.state.case:
            self._read_plan()
            return
        if remembered.stated_prescription(case) != remembered.stated_prescription(self.state.case):
            self._set(corrections=Choices())
            self._before = None
        self._set(case=case)
        self._predict()

    def apply(self, tuning: Tuning, replacing: Collection[int], then_optimize: bool, rounds: int = 0) -> None:
        forecast, card = tuning.applied_to(self._forecast()), self.state.card
        assert card is not None
        self._tell()
        if ((now := read_card(card.path)).checksum, now.state) != (card.checksum, forecast.model.state):
            name = card.path.stem
            raise InputError(f"The model {name} was changed or retired meanwhile. Close this, and click again.")
        about = provenance.about_apply(self.state, forecast, tuning)
        try:
            told = workflow.apply(self._system, forecast, replacing, about)
        finally:
            self._read_standing()
        unsaved = " The patient is not saved." * self._system.is_clinical
        self._tell(Notice(f"The objectives are in the plan.{unsaved}"), *told)
        if then_optimize:
            self._optimize(forecast, tuning, rounds)

    def _optimize(self, forecast: PlanProposal, tuning: Tuning, rounds: int) -> None:
        def write(wanted: PlanProposal, purpose: str) -> tuple[Notice, ...]:
            about = provenance.about_apply(self.state, wanted, tuning) | {"purpose": purpose}
            return workflow.apply(self._system, wanted, about=about)

        told, self._before = self.state.told, self.state.planned or self._before
        forecast, notices = self._improve(forecast, rounds, write)
        told += (*notices, *self._record("optimize", provenance.about(self.state, forecast)))
        if rounds:
            told += (Notice("The table shows the first round's objectives. Each round's write is a step of Undo."),)
        self.check()
        self._tell(*self.state.told, *told)

    def _improve(
        self, forecast: PlanProposal, rounds: int, write: Write, may_restart: bool = True
    ) -> tuple[PlanProposal, tuple[Notice, ...]]:
        """Rounds are judged on the dose grid, which a plan in Eclipse gets only with its first dose."""
        self.state = self.state.without_dose()
        try:
            return improve(self._system, forecast, rounds, write)
        except InputError as error:
            with suppress(InputError):
                self.read_again()
            if isinstance(error, ImprovingStopped):
                raise
            if self.state.case.grid == forecast.patient.case.grid:
                raise InputError(f"The objectives are in the plan, but it was not optimized. {error}") from error
            if not (rounds and may_restart):
                raise
        on_new_grid = replace(self._forecast(), objectives=forecast.objectives)
        forecast, notices = self._improve(on_new_grid, rounds, write, may_restart=False)
        return forecast, (Notice("The plan got a new dose grid, so its first optimization was repeated."), *notices)

    def undo(self) -> None:
        self._tell()
        try:
            told = self._system.undo()
        finally:
            self._read_standing()
        self._tell(Notice("The last Apply is taken back. The dose was not changed back."), *told)

    def check(self) -> None:
        self._set(check=None)
        self.read_again()
        forecast = provenance.applied_tuning(self.state.standing.applied_with).tightening(self._forecast())
        check = workflow.check(self._system, forecast)
        self._set(check=check)
        found = {
            "result": check.verdict,
            "unsafe": check.is_unsafe,
            "flags": check.flags,
            "incomplete_because": check.gaps,
        }
        unrecorded = self._record(
            "check", provenance.about(self.state, forecast) | found | {"in_plan": self.state.standing.listed}
        )
        self._tell(*unrecorded)

    def predict_dose(self) -> None:
        """Some methods predict curves only."""
        forecast = self._forecast()
        dose = forecast.prediction.make_dose() if forecast.prediction.make_dose else None
        self._set(predicted=dose and dose.on(forecast.patient.dose_grid))

    def compare(self, name: str) -> None:
        other = self._before if name == BEFORE else self._system.read_other_dose(name)
        assert other is not None
        self._set(rival=rival(name, self._forecast().patient, self._system.read_dose(), other))

    def test_itself(self) -> None:
        self.read_again()
        planned = self._dose()
        compared = tuple(self_test(self.state.case, planned and planned.dose, self._measure))
        has_passed, text = summary(compared)
        self._set(self_test=compared, told=(Notice(text, not has_passed),))

    def save_report(self, tuning: Tuning, path: Path) -> None:
        from .saving import save_report

        self._tell(*save_report(self.state, tuning.applied_to(self._forecast()), path))

    def export(self, tuning: Tuning, folder: Path) -> None:
        from .saving import export

        self._tell(*export(self.state, tuning.applied_to(self._forecast()), folder))

    def _set(self, **fields: Any) -> None:
        self.state = replace(self.state, **fields)

    def _tell(self, *notices: Notice) -> None:
        self._set(told=notices)

    def _forecast(self) -> PlanProposal:
        if self.state.forecast is None:
            raise InputError(self.state.problem)
        return self.state.forecast

    def _take(self, card: ModelCard | None, doubts: Sequence[Notice], corrections: Choices) -> None:
        self._doubts, model = [*self._unread, *doubts], None
        try:
            model = card and load_model(card.path)
        except InputError as error:
            self._doubts.append(Notice(str(error), True))
        self._set(card=card, model=model, corrections=corrections)
        self._predict()

    def _predict(self) -> None:
        """In two steps, so that nothing of an earlier prediction stays on show if this one crashes."""
        self.state = predicting.blank(self.state, self._given, self.site, self._doubts)
        self.state = predicting.with_forecast(self.state)
        self._read_plan()

    def _read_plan(self) -> None:
        self.state = self.state.without_dose()
        self._read_standing()
        if (forecast := self.state.forecast) and (planned := self._dose()):
            patient, others = forecast.patient, (*[BEFORE] * bool(self._before), *self._system.other_plans())
            try:
                require_whole_course(patient, planned)
            except InputError as error:
                self._tell(*self.state.told, Notice(str(error), True))
                return
            if planned.dose.grid == patient.dose_grid:
                self._set(planned=planned, dvhs=dvhs_of(patient, planned.dose), others=others)

    def _read_standing(self) -> None:
        forecast = self.state.forecast
        standing = self._system.standing(forecast.objectives if forecast else ())
        refusal = standing.locked or (forecast and workflow.why_not_applied(self._system, forecast))
        self._set(standing=standing, why_not_applied=refusal)

    def _dose(self) -> PlannedDose | None:
        """A plan need not have one. A check says why it has none."""
        try:
            return self._system.read_dose()
        except LinkLost:
            raise
        except InputError:
            return None

    def _record(self, kind: Kind, details: dict[str, Any]) -> tuple[Notice, ...]:
        try:
            if self._records:
                self._records.add(kind, details)
        except InputError as error:
            return (Notice(f"This was not recorded. {error}", True),)
        return ()
