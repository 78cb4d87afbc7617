"""Converts the public OpenKBP download to the DICOM that the benchmarks read.

Usage: python benchmarks/openkbp_to_dicom.py DOWNLOAD DICOM [--in-full]
DOWNLOAD is a copy of github.com/ababier/open-kbp. DICOM gets train/, validation/, and validation-blind/ with a flat
1 Gy that only carries the grid. The test patients are not read.

OpenKBP is by Babier et al., Med Phys 48:5549 (2021), under the MIT licence, copyright (c) 2021 Aaron Babier. Its
contours are clinical ones from The Cancer Imaging Archive, and its doses are computer-generated.
"""

import argparse
import sys
from collections import defaultdict
from io import BytesIO
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from openkbp_scores import DOSE_STEP_GY, ORGANS, TARGET_GY
from pydicom import dcmread

from priorplan.adapters.dicom.synthetic import case_files
from priorplan.adapters.dicom.writing import encode, item
from priorplan.core.base.atomic_write import write_files
from priorplan.core.dosimetry.dose import Dose
from priorplan.core.geometry.grid import Array, Grid, Window
from priorplan.core.geometry.structure import Contours, Structure
from priorplan.core.plan.case import Beam, Case, Prescription

# The copy of the data set that docs/results.md was measured on lacks these.
LEFT_OUT = ("pt_38", "pt_138", "pt_153", "pt_174")
SIDE = 128
# As that copy was stored. Training orders plans by a digest of their DVHs, so a dose's last bit moves the folds.
DOSE_SCALING = 0.002
# In place of the labels of a phantom, whose dose is known by its comment as one of the built-in beam model.
LABELS = {
    "RS.dcm": item(StructureSetLabel="OpenKBP"),
    "RP.dcm": item(RTPlanDescription="OpenKBP. NOT FOR TREATMENT"),
    "RD.dcm": item(DoseComment="", SeriesDescription="OpenKBP, NOT FOR TREATMENT", TissueHeterogeneityCorrection=""),
}


def _read_volume(path: Path, is_mask: bool) -> Array:
    """The rows are `index,value`, flat in a cube that runs posterior, left and inferior. A mask's have no value."""
    columns = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0,) if is_mask else (0, 1), ndmin=2).T
    volume = np.zeros((SIDE, SIDE, SIDE), bool if is_mask else float)
    volume.flat[columns[0].astype(int)] = True if is_mask else columns[1]
    return volume.transpose(2, 0, 1)[::-1]


def read_patient(folder: Path) -> tuple[Grid, dict[str, Array], Array]:
    """Masks and dose, cut to one voxel beyond the structures, on a grid around the origin."""
    paths = {name: path for name in (*TARGET_GY, *ORGANS) if (path := folder / f"{name}.csv").is_file()}
    masks = {
        name: _read_volume(path, True) for name, path in (paths | {"BODY": folder / "possible_dose_mask.csv"}).items()
    }
    filled = np.argwhere(np.any(list(masks.values()), axis=0))
    cube, kept = Window.of((0, 0, 0), [SIDE] * 3), Window.of(filled.min(0), filled.max(0) + 1).grown(1)
    spacing_mm = np.roll(np.loadtxt(folder / "voxel_dimensions.csv"), 1)
    return (
        Grid.of(-(np.array(kept.shape) // 2) * spacing_mm, spacing_mm, kept.shape),
        {name: kept.take(mask, cube) for name, mask in masks.items() if mask.any()},
        kept.take(_read_volume(folder / "dose.csv", False), cube),
    )


def _outlines(plane: Array) -> list[Array]:
    """Closed (row, column) loops along the voxel edges, with a point wherever they turn."""
    padded, edges = np.pad(plane, 1), defaultdict(list)
    for neighbour, start, end in (
        (padded[:-2, 1:-1], (0, 0), (0, 1)),
        (padded[1:-1, 2:], (0, 1), (1, 1)),
        (padded[2:, 1:-1], (1, 1), (1, 0)),
        (padded[1:-1, :-2], (1, 0), (0, 0)),
    ):
        for row, column in np.argwhere(plane & ~neighbour).tolist():
            edges[row + start[0], column + start[1]].append((row + end[0], column + end[1]))
    loops = []
    for first in edges:
        while edges[first]:
            loop = [first]
            while (corner := edges[loop[-1]].pop()) != first:
                loop.append(corner)
            points = np.array(loop)
            turns = (np.roll(points, -1, 0) - points != points - np.roll(points, 1, 0)).any(1)
            loops.append(points[turns] - 0.5)
    return loops


def _structure(name: str, mask: Array, grid: Grid) -> Structure:
    planes = np.flatnonzero(mask.any((1, 2)))
    z_mm = grid.centres_mm(0)[planes]
    polygons = [[grid.origin_mm[1:] + loop * grid.spacing_mm[1:] for loop in _outlines(mask[at])] for at in planes]
    shape = Contours(z_mm, z_mm[:, None] + np.array([-0.5, 0.5]) * grid.spacing_mm[0], tuple(map(tuple, polygons)))
    return Structure(name, shape, "body" if name == "BODY" else "ptv" if name in TARGET_GY else "other")


def _case(name: str, grid: Grid, masks: dict[str, Array]) -> Case:
    """Nine even beams and 35 fractions, as published. The isocentre is not, and is put at the targets' centroid."""
    structures = tuple(_structure(each, mask, grid) for each, mask in masks.items())
    targets = [each for each in structures if each.role == "ptv"]
    centroid = np.argwhere(np.any([masks[each.name] for each in targets], axis=0)).mean(0)
    isocentre_mm = tuple(np.round(grid.origin_mm + centroid * grid.spacing_mm, 2).tolist())
    return Case(
        structures,
        tuple(Beam(isocentre_mm, gantry_deg) for gantry_deg in range(0, 360, 40)),
        tuple(Prescription(TARGET_GY[each.name], each) for each in targets),
        fractions=35,
        patient_id=name,
        patient_name=f"OpenKBP^{name}",
        plan_label="Reference",
    )


def _export(case: Case, dose: Dose, folder: Path) -> None:
    files = {name: dcmread(BytesIO(content)) for name, content in case_files(case, dose).items()}
    for name, labels in LABELS.items():
        files[name].update(labels)
    pixels = np.rint(dose.gy / DOSE_SCALING).astype("<u2").tobytes()
    files["RD.dcm"].update(
        item(PixelData=pixels, DoseGridScaling=DOSE_SCALING, BitsAllocated=16, BitsStored=16, HighBit=15)
    )
    write_files(folder, {name: encode(dataset) for name, dataset in files.items()})


def convert_patient(folder: Path, split: str, dicom: Path, in_full: bool) -> None:
    grid, masks, dose_gy = read_patient(folder)
    if not in_full:
        dose_gy = np.rint(dose_gy / DOSE_STEP_GY) * DOSE_STEP_GY
    case = _case(folder.name, grid, masks)
    _export(case, Dose(grid, dose_gy), dicom / split / folder.name)
    if split == "validation":
        _export(case, Dose(grid, np.ones(grid.shape)), dicom / "validation-blind" / folder.name)


def convert(download: Path, dicom: Path, in_full: bool = False) -> None:
    for split in ("train", "validation"):
        source = download / "provided-data" / f"{split}-pats"
        folders = [folder for folder in sorted(source.glob("pt_*")) if in_full or folder.name not in LEFT_OUT]
        if not folders:
            sys.exit(f"{source} holds no patients. Name the top folder of the download.")
        Parallel(-1)(delayed(convert_patient)(folder, split, dicom, in_full) for folder in folders)
        print(f"{dicom / split}: {len(folders)} patients")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("download", type=Path)
    parser.add_argument("dicom", type=Path)
    parser.add_argument(
        "--in-full", action="store_true", help=f"keep {', '.join(LEFT_OUT)}, and the doses' finer digits"
    )
    convert(**vars(parser.parse_args()))
