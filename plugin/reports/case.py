"""The report: one self-contained page that leads with the verdict."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from markupsafe import Markup
from matplotlib.axes import Axes

from ...core.calibration import BAND
from ...core.dvh import Dvh
from ...core.patient import Organ, Part, Patient
from ...core.qa import Check
from ...core.workflow import Forecast
from . import plots
from .pages import page


@dataclass(frozen=True)
class Panel:
    title: str
    is_flagged: bool
    svg: Markup
    percentiles: tuple[float, ...] = ()


@dataclass(frozen=True)
class DvhPlot:
    """`draw` takes the axes to draw on, or makes its own."""

    part: Part
    is_flagged: bool
    draw: Callable[..., Axes]


def render_report(
    case_name: str, forecast: Forecast, check: Check | None, show_objectives: bool, in_plan: Sequence[str] = ()
) -> bytes:
    similar = [found for organ in forecast.patient.organs if (found := forecast.prediction.dvhs[organ.whole].similar)]
    return page(
        "case.html",
        case_name=case_name,
        model=forecast.model,
        patient=forecast.patient,
        prediction=forecast.prediction,
        objectives=forecast.objectives if show_objectives else (),
        in_plan=in_plan,
        warnings=[notice.text for notice in forecast.notices if notice.serious],
        notes=[notice.text for notice in forecast.notices if not notice.serious],
        check=check,
        verdict=check and check.verdict,
        panels=[Panel(each.part.name, each.is_flagged, plots.svg(each.draw())) for each in dvh_plots(forecast, check)],
        boxes=list(_boxes(forecast, check)) if "neighbours" in forecast.model.options else [],
        techniques=Counter(technique for found in similar for technique in found.techniques.tolist()),
        band_percent=round(100 * BAND),
    )


def dvh_plots(forecast: Forecast, check: Check | None, planned: Mapping[Part, Dvh] | None = None) -> Iterator[DvhPlot]:
    """`planned` shows a plan that has not been checked."""
    patient, predicted = forecast.patient, forecast.prediction.dvhs
    planned = check.dvhs if check else {part: dvh for part, dvh in (planned or {}).items() if dvh.is_known}
    flagged = {result.part for result in check.targets if result.is_flagged} if check else set()
    flagged |= {r.organ.whole for r in check.organs if r.is_flagged or r.broken_limits} if check else set()
    hottest = [dvh.dose_gy[0] for dvh in (*predicted.values(), *planned.values()) if len(dvh.dose_gy)]
    top_gy = 1.04 * max(*hottest, patient.prescription_gy)

    def panel(part: Part, marks: list[plots.Mark], low_gy: float) -> DvhPlot:
        best_gy = similar.best * patient.prescription_gy if (similar := predicted[part].similar) else None
        shown = predicted[part], best_gy, planned.get(part), part in flagged, marks, (low_gy, top_gy)
        return DvhPlot(part, part in flagged, partial(plots.dvh, *shown))

    for organ in sorted(patient.organs, key=lambda organ: organ.whole not in flagged):
        yield panel(organ.whole, list(_marks(patient, organ)), 0)
    for level in patient.levels:
        for part in level.targets:
            median_gy = float(planned[part].dose_at(50)) if part in planned else level.prescription_gy
            yield panel(part, [], 0.6 * min(level.prescription_gy, median_gy))


def _boxes(forecast: Forecast, check: Check | None) -> Iterator[Panel]:
    ranks = {result.organ: result.bin_percentiles for result in check.organs} if check else {}
    for organ in forecast.patient.organs:
        if similar := forecast.prediction.dvhs[organ.whole].similar:
            planned = None
            if check and ranks[organ]:
                planned = check.dvhs[organ.whole].curve_gy() / check.dvhs[forecast.patient.levels[0].whole].dose_at(50)
            yield Panel(organ.whole.name, False, plots.svg(plots.boxes(similar, planned)), ranks.get(organ, ()))


def _marks(patient: Patient, organ: Organ) -> Iterator[plots.Mark]:
    """The limits and goals that are a point of this curve."""
    if organ.judged != organ.whole:
        return
    volume_cc = patient.voxels(organ.whole).volume_cc
    for goal in organ.hard_limits + organ.goals:
        rule = goal.for_volume(volume_cc)
        if (hot_cc := rule.hot_cc(volume_cc)) is not None:
            yield rule.dose_gy(patient.prescription_gy), 100 * hot_cc / volume_cc, goal in organ.hard_limits
