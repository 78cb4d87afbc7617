"""Exports of real planning systems, against answers that other tools gave."""

import csv
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from building import editing, patient_of
from pytest import approx
from running import metrics, run

from priorplan.adapters.dicom.dose import read_dose, read_grid
from priorplan.adapters.dicom.export import Export
from priorplan.adapters.dicom.files import identify
from priorplan.adapters.dicom.sources import find_cases
from priorplan.adapters.dicom.system import DicomSystem
from priorplan.core.dosimetry.dvh import dvh_fine


@pytest.fixture(scope="module")
def exports(real):
    return real / "dicom"


@pytest.mark.parametrize(("test", "values", "most_wrong"), [("2", 255, 9), ("1", 245, 9)])
def test_the_analytic_shapes_of_nelms(exports, test, values, most_wrong):
    root, errors = exports / "nelms", {}
    for row in csv.DictReader((root / "answers.csv").read_text().splitlines()):
        if row["test"] == test:
            asked = list(row)[4:]
            (found,) = metrics(root / row["structure"], root / row["dose"], asked=asked).values()
            errors[row["structure"]] = found["volume"] / float(row["volume_cc"]) - 1
            errors |= {(row["structure"], row["dose"], text): found[text] / float(row[text]) - 1 for text in asked}
    wrong = {key: round(error, 3) for key, error in errors.items() if abs(error) > 0.03}
    print(f"{len(wrong)} of {len(errors)} values are more than 3% off: {wrong}")
    assert len(errors) == values and len(wrong) <= most_wrong


def test_the_breast_curves_agree_with_the_planning_systems(exports):
    """Within 1% of the prescription, once its two conventions are followed; docs/results.md explains them."""
    export = Export(find_cases([exports / "dicompyler-breast"])[0])
    structures, dose = {s.name: s for s in export.read_case().structures}, export.read_dose().dose
    names = {roi.ROINumber: roi.ROIName for roi in export.structure_set.dataset.StructureSetROISequence}
    percent, as_drawn, explained = np.r_[1, 2, 5:100:5, 98, 99], {}, {}
    for stored in export.doses[0].dataset.DVHSequence:
        if structure := structures.get(names[stored.DVHReferencedROISequence[0].ReferencedROINumber]):
            widths, cc = np.array(stored.DVHData, float).reshape(-1, 2).T
            theirs = np.interp(-percent, -100 * cc / cc[0], np.cumsum(widths) - widths)
            ours, shape = dvh_fine(structure, dose), structure.shape
            as_drawn[structure.name] = np.abs(ours.dose_at(percent) - theirs).max() / 0.14
            if structure.name == "BODY":
                alike = ours.dose_at(percent * cc[0] / ours.volume_cc)
            else:
                capless = shape.slabs_mm.clip(shape.z_mm[0], shape.z_mm[-1])
                alike = dvh_fine(replace(structure, shape=replace(shape, slabs_mm=capless)), dose).dose_at(percent)
            explained[structure.name] = np.abs(alike - theirs).max() / 0.14
    for name in as_drawn:
        print(f"{name}: {as_drawn[name]:.2f}% of the prescription; by its conventions {explained[name]:.2f}%")
    assert len(explained) == 9 and max(explained.values()) < 1
    assert {name for name, error in as_drawn.items() if error > 1} == {"BODY", "Breast", "Scar", "Tumor Bed Block"}


def test_the_breast_case_through_the_command(exports):
    found = run("dvh", exports / "dicompyler-breast", "--json").json
    assert found["passed_over"] == {"Areola": "empty"}
    known = {"Heart": (0.65, 437.5), "Lt Lung": (0.91, 2009), "Breast": (5.61, 396.2), "Tumor Bed": (14.29, 12.81)}
    for name, (mean_gy, cc) in known.items():
        assert found["structures"][name]["metrics"]["Mean[Gy]"] == approx(mean_gy, rel=0.01)
        assert found["structures"][name]["volume_cc"] == approx(cc, rel=0.03)


def test_raystation_metastases(exports):
    folder = exports / "raystation-brain"
    assert run("dvh", folder).is_refusal("RP.imrt.dcm", "RP.vmat.dcm")
    found = metrics(folder / "RS.dcm", folder / "RD.vmat.dcm", asked=["Max[Gy]"])
    volumes = [found[f"PTV_{number}"]["volume"] for number in range(1, 6)]
    assert volumes == approx([0.396, 0.305, 0.474, 4.484, 0.914], rel=0.02)
    assert found["PTV_ALL"]["volume"] == approx(sum(volumes), rel=0.01)
    assert found["BODY"]["Max[Gy]"] == approx(max(each["Max[Gy]"] for each in found.values()))
    for technique, name in (("arcs", "vmat"), ("fixed beams", "imrt")):
        (source,) = find_cases([folder / "RS.dcm", folder / f"RP.{name}.dcm"])
        case = Export(source).read_case()
        assert case.technique == technique and not case.prescriptions and len(case.beams) < 22


def test_lung_plans_of_three_vendors(exports):
    folder = exports / "lung-sbrt-multivendor"
    found = metrics(folder / "RS.tomo.dcm", folder / "RD.pinnacle-1.dcm")
    assert found["HEART4"]["Mean[Gy]"] == approx(5.40, abs=0.02)
    assert found["PTV_PRIMARY"]["volume"] == approx(227.4, rel=0.01)
    assert found["TRACHEA"]["Mean[Gy]"] is None and found["TRACHEA"]["volume"] > 5


def test_the_real_encodings_give_one_dose(exports, tmp_path):
    doses = []
    for name in ("rtdose.dcm", "rtdose_expb.dcm", "rtdose_rle.dcm"):
        (tmp_path / name).write_bytes((exports / "pydicom-rt" / name).read_bytes())
        assert run("dvh", exports / "mim-rs/invalid_reference_rt.dcm", tmp_path / name).status == 2
        with editing(tmp_path / name) as rd:
            rd.DoseUnits = "GY"
        doses.append(read_dose(identify(tmp_path / name)).gy)
    assert doses[0].max() > 1 and (doses[0] == doses[1]).all() and (doses[0] == doses[2]).all()


def test_eclipse_grids_in_all_eight_positions(exports):
    paths = sorted((exports / "pymedphys-orient").iterdir())
    assert len(paths) == 8
    for path in paths:
        rd, grid = pydicom.dcmread(path), read_grid(identify(path))
        across, down = np.reshape(np.array(rd.ImageOrientationPatient, float), (2, 3))
        span = 2 * ((rd.Columns - 1) * across + (rd.Rows - 1) * down) + 200 * np.cross(across, down)
        first = np.array(rd.ImagePositionPatient, float)
        assert grid.bounds_mm[:, ::-1] == approx(np.sort([first, first + span], axis=0) + np.c_[[-1, 1]])


@pytest.mark.parametrize(("name", "count"), [("monaco-rs/example_structures", 5), ("mim-rs/invalid_reference_rt", 4)])
def test_phantom_structure_sets_are_read(exports, name, count):
    result = run("inspect", exports / f"{name}.dcm", "--json")
    volumes = [float(line.split('"')[3]) for line in result.out.splitlines() if "volume_cc" in line]
    assert len(volumes) == count and min(volumes) > 0


def test_real_patients_raise_a_doubt_only_where_the_contour_is_not_the_organ(real):
    def doubts(number):
        (source,) = find_cases([real / f"openkbp/validation/pt_{number}"])
        return patient_of(DicomSystem(source).read_case()).doubts

    assert not any(doubts(number) for number in (201, 202, 203, 217))
    (doubt,) = doubts(215)  # its cord is drawn in one piece with the back of the neck
    assert "'SpinalCord'" in doubt and "too much" in doubt
