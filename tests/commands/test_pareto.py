import shutil
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from running import read, run

from priorplan.adapters.dicom.sources import find_cases
from priorplan.adapters.dicom.system import DicomSystem
from priorplan.core import workflow
from priorplan.core.anatomy.preparation import prepare
from priorplan.core.base.errors import InputError
from priorplan.core.dosimetry.dose import Dose
from priorplan.core.dosimetry.dvh import dvh_on_grid
from priorplan.core.library.store import Library
from priorplan.core.protocol.choices import Choices
from priorplan.core.replanning.pareto import pareto_plan, with_second_model
from priorplan.plugin.inputs.protocols import load_protocol


def test_a_poor_plan_gets_a_better_one_in_a_library_of_its_own(demo, tmp_path):
    clinical, pareto = tmp_path / "clinical", tmp_path / "pareto"
    assert run("library", "add", clinical, demo / "poor-plan", "--protocol", "prostate").status == 0
    assert run("pareto", clinical, "-o", clinical).is_refusal("holds other plans")
    result = run("pareto", clinical, "-o", pareto)
    assert result.status == 0 and "New: 1" in result.out, result.err
    assert "added before: 1" in run("pareto", clinical, "-o", pareto).out

    found = []
    for library, kind in ((Library(clinical), "clinical"), (Library(pareto), "pareto")):
        (entry,) = library.entries()
        assert (entry.status, entry.tags["kind"]) == ("ready", kind)
        case, planned = library.read(entry)
        patient = prepare(case, library.protocol, Choices())
        (rectum,) = (organ.whole for organ in patient.organs if organ.slot == "Rectum")
        dvhs = [
            dvh_on_grid(patient.voxels(part), patient.grid, planned.dose) for part in (rectum, patient.levels[0].whole)
        ]
        found.append((dvhs[0].eud_gy(1), dvhs[1].dose_at(98)))
    assert found[1][0] < found[0][0] - 5 and found[1][1] > found[0][1] - 0.78


class Costly:
    """An engine in which the target's lower end loses `loss` of its dose for each unit of weight on the organs."""

    def __init__(self, patient, dose, loss):
        self.weights, self._dose, self._loss = [], dose, loss
        self._tip = patient.voxelizer.share(patient.all_targets) > 0
        self._tip[self._tip.any((1, 2)).argmax() + 3 :] = False

    def dose(self, objectives, case, body):
        (weight,) = {item.weight for item in objectives if item.a == 2 and item.dose_gy == 0} or {0}
        self.weights.append(weight)
        return Dose(self._dose.grid, self._dose.gy * np.where(self._tip, 1 - self._loss(weight), 1))


def test_the_weight_comes_down_until_coverage_holds(case):
    system = DicomSystem(find_cases([case])[0])
    patient, dose = prepare(system.read_case(), load_protocol("prostate"), Choices()), system.read_dose().dose
    engine = Costly(patient, dose, lambda weight: 0.2 * (weight > 2))
    assert pareto_plan(patient, dose, engine).gy == approx(dose.gy, rel=1e-3)
    assert engine.weights == [0, 8, 4, 2]
    with pytest.raises(InputError, match="costs coverage"):
        pareto_plan(patient, dose, Costly(patient, dose, lambda weight: 0.2 * (weight > 0)))


class Shifted:
    """A model that predicts a fifth less for the rectum than another, and a fifth more for all else."""

    def __init__(self, model):
        self._model = model

    def __getattr__(self, name):
        return getattr(self._model, name)

    def predict(self, patient, any_regime):
        found = self._model.predict(patient)
        dvhs = {
            part: replace(
                dvh, estimate=replace(dvh.estimate, curve=dvh.dose_gy * (0.8 if "Rectum" in part.key else 1.2))
            )
            for part, dvh in found.dvhs.items()
        }
        return replace(found, dvhs=dvhs)


def test_the_lower_prediction_is_taken_organ_by_organ_and_only_if_asked_for(demo, model):
    forecast = workflow.forecast(DicomSystem(find_cases([demo / "new-patient"])[0]).read_case(), model, Choices())
    compared, lower = (with_second_model(forecast, Shifted(model), choice) for choice in (False, True))
    assert compared.objectives == forecast.objectives
    assert sum("by the Pareto model" in notice.text for notice in compared.notices) == len(forecast.patient.organs)
    for old, new in zip(forecast.objectives, lower.objectives, strict=True):
        is_lowered = old.is_prediction and old.structure.startswith("rectum")
        assert new.dose_gy == approx(old.dose_gy * (0.8 if is_lowered else 1))
    with pytest.raises(InputError, match="different protocols"):
        with_second_model(forecast, replace(model, protocol=load_protocol("lung")), True)


def test_predict_records_the_second_model(demo, model, model_path, tmp_path):
    use = ("predict", demo / "new-patient", "--model", model_path, "-o", tmp_path / "out", "--lower")
    second = shutil.copy(model_path, tmp_path / "pareto.model")
    assert run(*use).is_refusal("--pareto") and run(*use, "--pareto", second, "--dose").is_refusal("--dose")
    assert run(*use, "--pareto", second).status == 0
    assert read(tmp_path / "out/new-patient/objectives.json")["lower_by"] == model.checksum
