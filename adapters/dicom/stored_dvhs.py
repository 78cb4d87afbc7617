"""The DVHs that a planning system stores in its dose file. They serve only to be compared with ours."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ...core.commissioning.dvh_crosscheck import Measure
from ...core.geometry.grid import Array
from .export import Export
from .files import reading


def stored_measure(export: Export) -> Measure:
    """Reads the DVHs that the planning system stored: cumulative ones in Gy and cc, of one structure each."""

    @cache
    def stored() -> dict[str, tuple[Array, Array]]:
        found = {}
        for file in export.doses if len(export.doses) == 1 else ():
            with reading(file.path):
                rois = export.structure_set.dataset.StructureSetROISequence
                names = {roi.ROINumber: str(roi.ROIName) for roi in rois}
                for dvh in file.dataset.get("DVHSequence") or ():
                    own, form = dvh.DVHReferencedROISequence, (dvh.DVHType, dvh.DoseUnits, dvh.DVHVolumeUnits)
                    if len(own) == 1 and form == ("CUMULATIVE", "GY", "CM3"):
                        widths, cc = np.array(dvh.DVHData, float).reshape(-1, 2).T
                        gy = (np.cumsum(widths) - widths) * float(dvh.DVHDoseScaling)
                        found[names.get(own[0].ReferencedROINumber, "")] = gy, cc
        return found

    def measure(structure: str, percent: Sequence[float]) -> tuple[float | None, Sequence[float] | None]:
        if structure not in stored() or not stored()[structure][1][0] > 0:
            return None, None
        gy, cc = stored()[structure]
        return float(cc[0]), np.interp(np.negative(percent), -100 * cc / cc[0], gy).tolist()

    return measure
