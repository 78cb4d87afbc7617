"""Two plans of a patient, two sets of such plans, or two sets with no patient in common."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..anatomy.matched_case import MatchedCase, Roi
from ..anatomy.ovh import Geometry, geometry_of
from ..anatomy.plan_traits import traits_of
from ..anatomy.whole_course import require_whole_course
from ..base.errors import InputError
from ..dosimetry.dvh import dvh_on_grid
from ..dosimetry.fine_measure import FineMeasure
from ..dosimetry.metrics import parse_metric
from ..geometry.grid import Array
from ..methods.published.dose_at_distance import DoseAtDistance
from ..methods.published.levels import per_governing_level
from ..plan.case import PlannedDose
from .statistics import Agreement, wilcoxon_p

TARGET_METRICS = ("D2%[Gy]", "D50%[Gy]", "D98%[Gy]", "V95%[%]", "V98%[%]", "V100%[%]", "V107%[%]", "HI")
ORGAN_METRICS = ("Mean[Gy]", "D0.03cc[Gy]")
SIGNIFICANT = 0.05

Metrics = Mapping[tuple[str, str], float]  # by structure and metric


@dataclass(frozen=True, eq=False)
class Measured:
    """One plan. Structures go by what they are to the protocol, since their names differ between patients."""

    name: str
    patient_id: str
    scan: str
    anatomy: str
    metrics: dict[tuple[str, str], float]
    curves_gy: dict[str, Array]
    organs: dict[str, Geometry]


@dataclass(frozen=True)
class Difference:
    """B minus A over the pairs. `p_adjusted` is Bonferroni's, over all the tests of the comparison."""

    structure: str
    metric: str
    a: list[float]
    b: list[float]
    agreement: Agreement
    p: float | None
    p_adjusted: float | None

    @property
    def is_significant(self) -> bool:
        return self.p_adjusted is not None and self.p_adjusted < SIGNIFICANT


@dataclass(frozen=True, eq=False)
class Comparison:
    """Mean curves are of the pairs if there are any, else of all plans."""

    plans: tuple[int, int]
    pairs: list[tuple[str, str]]
    unpaired: list[str]
    differences: list[Difference]
    mean_curves_gy: dict[str, list[Array]]
    dose_at_distance: dict[str, list[DoseAtDistance]]


def _compared(patient: MatchedCase) -> Iterator[tuple[str, Roi, float, Iterable[str]]]:
    """Yields each structure's label, part, prescription and metrics."""
    for label, level in patient.labelled_levels.items():
        metrics = (*TARGET_METRICS, "CI") if level is patient.levels[0] else TARGET_METRICS
        yield label, level.whole, level.prescription_gy, metrics
    for organ in patient.organs:
        yield organ.slot, organ.whole, patient.prescription_gy, (*ORGAN_METRICS, f"EUD{organ.rules.eud_a:g}[Gy]")


def plan_metrics(patient: MatchedCase, planned: PlannedDose) -> dict[tuple[str, str], float]:
    """Returns the plan's DVH metrics by structure and metric, in the fine sampling. Unknown ones are left out."""
    require_whole_course(patient, planned)
    measure = FineMeasure(planned.dose, patient.body)
    values = {
        (label, text): measure.value(parse_metric(text), part.region, prescription_gy)
        for label, part, prescription_gy, texts in _compared(patient)
        for text in texts
    }
    return {key: value for key, value in values.items() if value is not None}


def measure_plan(name: str, scan: str, patient: MatchedCase, planned: PlannedDose) -> Measured:
    """Returns all that a comparison needs of one plan. `scan` identifies its images, by which plans are paired."""
    metrics, curves = plan_metrics(patient, planned), {}
    for label, part, _, _ in _compared(patient):
        if (dvh := dvh_on_grid(patient.voxels(part), patient.grid, planned.dose)).is_known:
            curves[label] = dvh.curve_gy()
    parts, _ = geometry_of(patient, planned.dose)
    known = [organ.whole for organ in patient.spared_organs if organ.slot in curves]
    organs = {part.key: per_governing_level(parts[part.name], patient.level_doses) for part in known}
    return Measured(name, patient.case.patient_id, scan, traits_of(patient).anatomy, metrics, curves, organs)


def _paired(first: Sequence[Measured], second: Sequence[Measured]) -> list[tuple[Measured, Measured]]:
    """By the same scan or contours. Anonymized sets reuse IDs, so an ID alone pairs only one plan with one."""
    if len(first) == len(second) == 1 and first[0].patient_id == second[0].patient_id != "":
        return [(first[0], second[0])]
    by_anatomy, by_scan = defaultdict(list), defaultdict(list)
    for b in second:
        by_anatomy[b.anatomy].append(b)
        by_scan[b.scan].append(b)
    pairs = [(a, b) for a in first for b in dict.fromkeys(by_anatomy[a.anatomy] + by_scan[a.scan])]
    for side in zip(*pairs, strict=True):
        if twice := [plan.name for plan, count in Counter(side).items() if count > 1]:
            raise InputError(f"{', '.join(twice)} could be paired with several plans. Give each patient once per side.")
    return pairs


def differences_of(pairs: Sequence[tuple[Metrics, Metrics]]) -> list[Difference]:
    """Returns B minus A, with Wilcoxon's test, for each metric that both plans of a pair (A, B) have."""
    values: dict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
    for a, b in pairs:
        for key in (key for key in a if key in b):
            values[key].append((a[key], b[key]))
    tests = sum(len(both) > 1 for both in values.values())
    differences = []
    for (structure, metric), both in sorted(values.items(), key=lambda item: item[0][0]):
        a_values, b_values = np.array(both).T
        change = (b_values - a_values).round(6)
        p = wilcoxon_p(change)
        adjusted = None if p is None else min(p * tests, 1.0)
        differences.append(
            Difference(structure, metric, a_values.tolist(), b_values.tolist(), Agreement.of(change), p, adjusted)
        )
    return differences


def compare_plans(first: Sequence[Measured], second: Sequence[Measured]) -> Comparison:
    """Compares two sets of plans: metrics in pairs of one patient, mean DVHs, and dose against distance."""
    pairs = _paired(first, second)
    differences = differences_of([(a.metrics, b.metrics) for a, b in pairs])
    curves, distances = {}, {}
    for label in sorted({label for plan in first for label in plan.curves_gy}):
        both = [pair for pair in pairs if all(label in plan.curves_gy for plan in pair)]
        sides = list(zip(*both, strict=True)) if pairs else [first, second]
        found = [[plan.curves_gy[label] for plan in side if label in plan.curves_gy] for side in sides]
        if found and all(found):
            curves[label] = [np.mean(each, axis=0) for each in found]
    for key in sorted({key for plan in first for key in plan.organs}):
        organs = [[plan.organs[key] for plan in side if key in plan.organs] for side in (first, second)]
        functions = [DoseAtDistance.of(side) for side in organs]
        if all(len(each.distance_mm) for each in functions):
            distances[key] = functions
    in_pairs = {plan for pair in pairs for plan in pair}
    unpaired = [plan.name for plan in (*first, *second) if plan not in in_pairs]
    names = [(a.name, b.name) for a, b in pairs]
    return Comparison((len(first), len(second)), names, unpaired, differences, curves, distances)
