"""Scores predictions against OpenKBP's reference doses, and prints JSON.

Usage: python benchmarks/openkbp_scores.py PREDICTIONS DICOM
PREDICTIONS holds a folder for each validation patient with dose.dcm, prediction.json or both. DICOM is what
openkbp_to_dicom.py wrote. Nothing of priorplan is used here, so that a fault in it cannot cancel in its score.

The dose and DVH scores are the challenge's (Babier et al., Med Phys 48:5549, 2021; github.com/ababier/open-kbp).
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from scipy.interpolate import RegularGridInterpolator

VOLUMES = np.arange(0.5, 100)
# The figures were measured on doses that are rounded to this.
DOSE_STEP_GY = 0.1
TARGET_GY = {"PTV70": 70.0, "PTV63": 63.0, "PTV56": 56.0}
# The exponent of each organ's EUD, and OpenKBP-Opt's clinical criterion for it.
ORGANS = {
    "Brainstem": (9.8, "D0.1cc", 50),
    "SpinalCord": (10, "D0.1cc", 45),
    "RightParotid": (3.9, "mean", 26),
    "LeftParotid": (3.9, "mean", 26),
    "Esophagus": (10, "mean", 45),
    "Larynx": (6.8, "mean", 45),
    "Mandible": (10, "D0.1cc", 73.5),
}

Rows = dict[str, list[float]]


@dataclass(frozen=True)
class Reference:
    """Arrays run (z, y, x); `origin_mm` is the centre of the first voxel."""

    name: str
    origin_mm: np.ndarray
    spacing_mm: np.ndarray
    body: np.ndarray
    masks: dict[str, np.ndarray]
    dose_gy: np.ndarray

    @property
    def organs(self) -> list[str]:
        return [name for name in self.masks if name in ORGANS]

    def hottest_percent(self, name: str) -> float:
        """The share of a structure that is 0.1 cc, in whole voxels."""
        return min(100, 100 * max(1, round(100 / self.spacing_mm.prod())) / self.masks[name].sum())

    def metrics(self, name: str, dose_gy: np.ndarray) -> dict[str, float]:
        values = dose_gy[self.masks[name]]
        if name in TARGET_GY:
            return {f"D{percent}": np.percentile(values, 100 - percent) for percent in (99, 95, 1)}
        return {"D0.1cc": np.percentile(values, 100 - self.hottest_percent(name)), "mean": values.mean()}


def _read_dose(path: Path) -> tuple[list[np.ndarray], np.ndarray]:
    """The axes and values of an ascending, head-first supine RTDOSE."""
    file = pydicom.dcmread(path)
    (x, y, z), (dy, dx) = map(float, file.ImagePositionPatient), map(float, file.PixelSpacing)
    axes = [z + np.array(file.GridFrameOffsetVector, float), y + dy * np.arange(file.Rows)]
    return [*axes, x + dx * np.arange(file.Columns)], file.pixel_array * float(file.DoseGridScaling)


def read_reference(folder: Path) -> Reference:
    axes, dose_gy = _read_dose(folder / "RD.dcm")
    origin, spacing = np.array([axis[0] for axis in axes]), np.array([axis[1] - axis[0] for axis in axes])
    file, masks = pydicom.dcmread(folder / "RS.dcm"), {}
    for roi, drawn in zip(file.StructureSetROISequence, file.ROIContourSequence, strict=True):
        text = b"\\".join(contour.get_item("ContourData").value for contour in drawn.ContourSequence)
        points = np.array(text.split(b"\\"), float).reshape(-1, 3)[:, ::-1]
        # Each point is a corner of voxels where the outline turns: a voxel is inside if an odd number lie before it.
        corners = np.zeros(np.add(dose_gy.shape, (0, 1, 1)), bool)
        np.logical_xor.at(corners, tuple(np.rint((points - origin) / spacing + (0, 0.5, 0.5)).astype(int).T), True)
        masks[roi.ROIName] = np.logical_xor.accumulate(np.logical_xor.accumulate(corners, 1), 2)[:, :-1, :-1]
    return Reference(folder.name, origin, spacing, masks.pop("BODY"), masks, dose_gy)


def references(dicom: Path) -> Iterator[Reference]:
    return map(read_reference, sorted(dicom.glob("validation/pt_*")))


def read_curves(predictions: Path, patient: Reference) -> dict[str, dict]:
    return json.loads((predictions / patient.name / "prediction.json").read_bytes())["structures"]


def _dose_in_body(path: Path, patient: Reference) -> np.ndarray:
    at = RegularGridInterpolator(*_read_dose(path), bounds_error=False, fill_value=0)
    dose_gy = np.zeros_like(patient.dose_gy)
    dose_gy[patient.body] = at(patient.origin_mm + np.argwhere(patient.body) * patient.spacing_mm)
    return dose_gy


def score_dose(patient: Reference, dose_gy: np.ndarray, rows: Rows) -> None:
    rows["dose_score"].append(np.abs(dose_gy - patient.dose_gy).sum() / patient.body.sum())
    for name in patient.masks:
        ours, reference = patient.metrics(name, dose_gy), patient.metrics(name, patient.dose_gy)
        rows["dvh_score"] += [abs(ours[key] - reference[key]) for key in ours]
        if name in TARGET_GY:
            rows["target_criteria_met"].append(ours["D99"] >= 0.95 * TARGET_GY[name])
            rows["target_d95_minus_reference"].append(ours["D95"] - reference["D95"])
            rows["target_d1_minus_reference"].append(ours["D1"] - reference["D1"])
        else:
            _, judged, limit_gy = ORGANS[name]
            rows["organ_criteria_met"].append(ours[judged] <= limit_gy)
            rows["organ_mean_minus_reference"].append(ours["mean"] - reference["mean"])


def _doses_at(volumes: object, curve: dict, key: str = "dose_gy") -> np.ndarray:
    return np.interp(volumes, curve["volume_percent"], curve[key])


def score_organ_curve(patient: Reference, name: str, curve: dict, rows: Rows) -> None:
    ours, lower, upper = (_doses_at(VOLUMES, curve, key) for key in ("dose_gy", "lower_gy", "upper_gy"))
    if not (np.isfinite([ours, lower, upper]).all() and np.diff(ours).max() <= 1e-6 and (lower - upper).max() <= 1e-6):
        sys.exit(f"{patient.name}, {name}: the curve rises, is not finite, or has an inverted band")
    actual, a = np.percentile(patient.dose_gy[patient.masks[name]], 100 - VOLUMES), ORGANS[name][0]
    rows["organ_mean_error"].append(abs(ours.mean() - actual.mean()))
    rows["organ_curve_error"].append(np.abs(ours - actual).mean())
    rows["organ_eud_error"].append(abs(np.mean(ours**a) ** (1 / a) - np.mean(actual**a) ** (1 / a)))
    in_band = np.mean((lower - DOSE_STEP_GY / 2 <= actual) & (actual <= upper + DOSE_STEP_GY / 2))
    rows["band_coverage"].append(in_band)
    rows[f"band_coverage_{name}"].append(in_band)
    rows["band_width"].append(np.mean(upper - lower))


def score_curves(patient: Reference, curves: dict[str, dict], dose_gy: np.ndarray | None, rows: Rows) -> None:
    for name in patient.organs:
        score_organ_curve(patient, name, curves[name], rows)
        if dose_gy is not None:
            of_dose = np.percentile(dose_gy[patient.masks[name]], 100 - VOLUMES)
            rows["curve_against_own_dose"].append(np.abs(_doses_at(VOLUMES, curves[name]) - of_dose).mean())
    # The challenge takes its DVH score from a 3D dose. This is the same for a method that has none.
    for name in patient.masks:
        percent = {"D99": 99, "D95": 95, "D1": 1, "D0.1cc": patient.hottest_percent(name), "mean": VOLUMES}
        for key, gy in patient.metrics(name, patient.dose_gy).items():
            rows["dvh_score_of_curves"].append(abs(_doses_at(percent[key], curves[name]).mean() - gy))


def score(predictions: Path, dicom: Path) -> dict[str, float]:
    """Every validation patient and structure must be there: leaving out a hard one would improve the score."""
    rows, count = defaultdict(list), 0
    has_doses, has_curves = (any(predictions.glob(f"*/{name}")) for name in ("dose.dcm", "prediction.json"))
    for patient in references(dicom):
        count, dose_gy = count + 1, None
        if has_doses:
            dose_gy = _dose_in_body(predictions / patient.name / "dose.dcm", patient)
            score_dose(patient, dose_gy, rows)
        if has_curves:
            score_curves(patient, read_curves(predictions, patient), dose_gy, rows)
    if not rows:
        sys.exit(f"Nothing to score: {predictions} has no dose.dcm or prediction.json, or {dicom} no validation/pt_*.")
    return {"patients": count} | {key: round(float(np.mean(values)), 3) for key, values in sorted(rows.items())}


if __name__ == "__main__":
    print(json.dumps(score(*map(Path, sys.argv[1:]))))
