"""Small libraries of phantoms with a dose from a formula, and methods fitted to them."""

from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest
from building import ball, case_of, dose_of, patient_of, rod

from priorplan.core.anatomy.plan_traits import traits_of
from priorplan.core.dosimetry.dvh import dvh_on_grid
from priorplan.core.methods.base import PriorPlan, no_progress, subject_of
from priorplan.core.methods.published import gru_network
from priorplan.core.methods.registry import METHODS
from priorplan.core.models.disk_arrays import DiskArrays

FOLDS = [0, 1, 0, 1, 0, 1]


@cache
def phantom(seed, low_gy=56, extra=False):
    """The `extra` organs are of kinds that no plan has: one leaves the body, and one lies wholly outside it."""
    structures = [
        ball("High", (0, 0, -14), 10, "ptv"),
        ball("Low", (0, 0, 14), 11, "ptv"),
        rod("SpinalCord", (0, 20 + seed, -6), (21, 5, 5)),
        ball("Larynx", (0, -14 - seed, 14), 8),
    ]
    if extra:
        structures += [ball("Brainstem", (0, 0, 45), 9), ball("Esophagus", (0, 52, 0), 5)]
    case = case_of(*structures, doses={"High": 70, "Low": low_gy}, body=(27, 39, 45))
    return patient_of(case, prescription=["High=70Gy", f"Low={low_gy}Gy"])


@cache
def prior_plan(name, seed):
    patient = phantom(seed)

    def field(x, y, z):
        beyond = ((gy, np.sqrt((x - centre) ** 2 + y**2 + z**2) - 12) for gy, centre in ((71, -14), (57, 14)))
        return np.maximum(*(gy * np.exp(-mm.clip(0) / (18 + seed % 3)) for gy, mm in beyond))

    dose = dose_of(field, patient.grid)
    achieved = {p.name: dvh_on_grid(patient.voxels(p), patient.grid, dose).curve_gy() / 70 for p in patient.parts}
    anatomy = subject_of(patient, METHODS[name], dose)
    return PriorPlan(f"secret-plan-{seed}", f"secret-id-{seed}", traits_of(patient), anatomy, achieved)


def library(name):
    """The last plan's cord is not to be learned from."""
    *plans, last = (prior_plan(name, seed) for seed in range(len(FOLDS)))
    return [*plans, replace(last, achieved={k: v for k, v in last.achieved.items() if k != "SpinalCord"})]


def fit(name, plans):
    if name == "beam-gru":
        pytest.importorskip("torch", reason="training beam-gru needs torch, which is in the gru extra")
    with patch.object(gru_network, "_FEWEST_UPDATES", 30):
        return METHODS[name].fit(plans, FOLDS, {k: v[0] for k, v in METHODS[name].options.items()}, no_progress)


@cache
def fitted(name):
    return fit(name, library(name))


def on_disk(plans):
    disk = DiskArrays(room=0)
    return [replace(plan, subject=replace(plan.subject, features=disk.keep(plan.subject.features))) for plan in plans]
