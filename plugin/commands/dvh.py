"""The `dvh` command: metrics of every structure, in the fine sampling."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ...adapters.dicom.dose import is_sum_of_plans
from ...adapters.dicom.export import Export
from ...adapters.dicom.sources import find_cases
from ...core.anatomy.prescription import reference_doses_gy
from ...core.anatomy.targets import lesions_among
from ...core.base.errors import InputError, Message, Notice, Remedy
from ...core.base.threads import in_threads
from ...core.dosimetry.fine_measure import FineMeasure
from ...core.dosimetry.metrics import parse_metric
from ...core.geometry.structure import Contours, Structure, distinct_names
from ...core.naming.names import listed
from ..inputs.choices import ChoiceSources

DEFAULT_METRICS = ("Min[Gy]", "Mean[Gy]", "Max[Gy]", "D95%[Gy]", "D2%[Gy]")


@dataclass(frozen=True)
class StructureMetrics:
    """`prescription_gy` is what percentages of dose refer to. A metric that cannot be known is None."""

    volume_cc: float
    outside_grid_percent: float
    prescription_gy: float | None
    metrics: dict[str, float | None]


@dataclass(frozen=True)
class DvhTable:
    structures: dict[str, StructureMetrics]
    passed_over: dict[str, str]
    notices: tuple[Notice, ...]

    def as_document(self) -> dict[str, Any]:
        """Returns the content of the command's JSON."""
        structures = {name: asdict(structure) for name, structure in self.structures.items()}
        notes = [notice.text for notice in self.notices]
        return {"format": 1, "structures": structures, "passed_over": self.passed_over, "notes": notes}


def dvh(
    paths: Sequence[Path], metrics: Sequence[str] = DEFAULT_METRICS, choice_sources: ChoiceSources | None = None
) -> DvhTable:
    """Returns the metrics, such as 'D95%[Gy]', of every structure of the one case that the paths hold."""
    try:
        parsed = {text: parse_metric(text) for text in metrics}
    except ValueError as error:
        raise InputError(f"{error}.") from error
    source, *others = find_cases(paths)
    if others:
        raise InputError(f"dvh takes one case, and these paths hold {len(others) + 1}. Name one folder, or its files.")
    choice_sources = choice_sources or ChoiceSources()
    choice_sources.require_used([source])
    export = Export(source)
    case, planned = export.read_case(for_planning=False), export.read_dose()
    if not case.structures:
        reasons = "; ".join(f"'{name}' is {why}" for name, why in case.passed_over) or "there are none"
        raise InputError(f"No structure has a volume: {reasons}. Export closed contours on neighbouring slices.")
    if planned.stale and not source.is_named_outright:
        raise InputError(f"{planned.stale} To use these files together all the same, name them as files.")
    notices = [*case.notices, *(Notice(text, True) for text in [planned.stale] if text)]
    if export.plan is None and is_sum_of_plans(export.doses[0]):
        notices.append(Notice("The dose is a sum of several plans."))
    elif planned.may_be_partial:
        text = "The dose is not marked as that of the whole plan. It is used as it is, and not multiplied."
        prescribed_gy = max((item.dose_gy for item in case.prescriptions), default=0.0)
        if is_short := bool(planned.dose.gy.max() < prescribed_gy):
            text += f" It nowhere reaches the prescribed {prescribed_gy:g} Gy."
        notices.append(Notice(text, is_short))

    relative = any(metric.needs_prescription for metric in parsed.values())
    references = reference_doses_gy(case, choice_sources.for_case(source)) if relative else {}
    if references:
        text = f"Percentages of dose refer to {max(filter(None, references.values())):g} Gy, or to a target's own dose."
        unknown = [structure.name for structure, dose_gy in references.items() if dose_gy is None]
        if unknown:
            text = Message(text, f" That of {listed(unknown)} needs ", Remedy("target_dose"), ".")
        notices.append(Notice(text, bool(unknown)))
    if sparse := [structure.name for structure in case.structures if _is_in_single_slices(structure)]:
        text = f"{listed(sparse)} is drawn on slices far apart. Its metrics leave out what lies between them."
        notices.append(Notice(text, True))
    if planned.is_weighted:
        notices.append(Notice("The dose is biologically weighted, not physical.", True))
    bodies = [structure for structure in case.structures if structure.role == "body"]
    body = bodies[0] if len(bodies) == 1 else None
    lesions = lesions_among(case.structures)

    def measure(structure: Structure) -> StructureMetrics:
        # A measure for each, since one that kept sixty fine samplings would fill the memory.
        fine, prescription_gy = FineMeasure(planned.dose, body, lesions), references.get(structure)
        histogram = fine.dvh(structure)
        values = {text: fine.value(metric, structure, prescription_gy) for text, metric in parsed.items()}
        return StructureMetrics(histogram.volume_cc, 100 * histogram.uncovered_share, prescription_gy, values)

    names = distinct_names([structure.name for structure in case.structures])
    structures = dict(zip(names, in_threads(measure, case.structures), strict=True))
    if len({structure.name for structure in case.structures}) < len(structures):
        notices.append(Notice("Some structures share a name; they are numbered in the order of the file.", True))
    unmeasured = distinct_names([name for name, _ in case.passed_over])
    passed_over = {name: why for name, (_, why) in zip(unmeasured, case.passed_over, strict=True)}
    return DvhTable(structures, passed_over, tuple(notices))


def _is_in_single_slices(structure: Structure) -> bool:
    """Whether most of its planes have a gap to the next."""
    shape = structure.shape
    return isinstance(shape, Contours) and len(shape.z_mm) > 1 and bool(shape.is_joined.mean() < 0.5)
