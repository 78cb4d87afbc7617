"""The protocol's settings for the step from a prediction to objectives."""

from dataclasses import replace

import numpy as np
import pytest
from building import ball, case_of, dose_of, patient_of
from pytest import approx
from straight_curves import CORD, PTV, objectives, straight

from priorplan.adapters.eclipse.objectives import ECLIPSE, priorities
from priorplan.adapters.monaco import cost_function
from priorplan.adapters.raystation.objectives import RAYSTATION
from priorplan.core.objectives.proposal import PlanProposal
from priorplan.core.plan.case import Prescription
from priorplan.core.plan.objective import Objective
from priorplan.core.protocol.schema import ClinicalProtocol
from priorplan.core.workflow import normalization, objectives_for
from priorplan.plugin.inputs.protocols import load_protocol
from priorplan.plugin.reports.exports import objective_sheet

CASE = case_of(PTV, CORD, ball("Parotid_L", (0, 0, 30), 14))


def patient_with(**settings):
    tuned = ("mean_push", "max_push", "goal_reach", "weights")
    data = {key: value for key, value in load_protocol("head-neck").data.items() if key not in tuned}
    return patient_of(CASE, ClinicalProtocol.model_validate(data | settings))


def test_without_the_settings_the_points_lie_at_alpha_and_no_goal_is_added():
    patient = patient_with()
    points = objectives(patient, 30, "SpinalCord")[2:-1]
    assert [(each.dose_gy, each.weight) for each in points] == [approx((0.97 * gy, 30)) for gy in (27, 21, 15, 9)]
    assert not objectives(patient, 52, "Parotid_L")


def test_a_push_moves_the_dvh_points_alone():
    plain, pushed = (
        objectives(patient_with(**settings), 30, "SpinalCord")
        for settings in ({}, {"dvh_push": {"dose": "50 %", "weight": "10 %"}})
    )
    assert (pushed[:2], pushed[-1]) == (plain[:2], plain[-1])
    assert [(each.dose_gy, each.weight, each.alpha) for each in pushed[2:-1]] == [
        approx((0.485 * gy, 3, 0.485)) for gy in (27, 21, 15, 9)
    ]


def test_without_eud_objectives_the_mean_the_maximum_and_the_limit_stay():
    patient = patient_with(eud_objectives=False, dvh_points=[])
    assert [each.type for each in objectives(patient, 30, "SpinalCord")] == ["max_dose", "max_dvh"]
    (parotid,) = (organ.optimized.name for organ in patient.organs if organ.slot == "Parotid_L")
    assert [each.a for each in objectives(patient, 30, parotid)] == [1]


@pytest.mark.parametrize(("mean_gy", "is_asked_for"), [(15, False), (24, True), (32, True), (36, False)])
def test_a_goal_is_asked_for_on_the_whole_organ_only_where_it_is_close(mean_gy, is_asked_for):
    found = objectives(patient_with(goal_reach="25 %"), 2 * mean_gy, "Parotid_L")
    assert [(each.type, each.dose_gy, each.weight) for each in found] == [("max_mean", 0.97 * 26, 200)] * is_asked_for


@pytest.mark.parametrize(("cold_gy", "is_told"), [(68, False), (60, True)])
def test_a_normalization_that_heats_the_whole_plan_is_told(cold_gy, is_told):
    patient = patient_of(case_of(PTV))
    factor, notices = normalization(patient, dose_of(lambda x, y, z: np.where(x > 8, cold_gy, 71), patient.grid))
    assert factor == approx(70 / cold_gy) and ["raised" in each.text for each in notices] == [True] * is_told


def test_a_push_does_not_reach_monacos_isoconstraints(model):
    """Without it the curve falls from 0.97 x 30 Gy to zero, and the reference dose of D50 is 0.485 x 15 Gy."""
    patient = patient_with(dvh_push={"dose": "50 %"})
    prediction = straight(patient, 30)
    forecast = PlanProposal(model, patient, prediction, objectives_for(patient, prediction), ())
    damage = np.mean(1 / (1 + (0.485 * 15 / np.linspace(1e-3, 0.97 * 30, 10_000)) ** 4))
    assert f">{100 * damage:.1f}%<" in objective_sheet("", forecast).decode()


def test_a_mean_push_is_one_more_objective_that_monaco_does_not_get(model):
    """The predicted curve falls straight from 30 Gy to zero, so its mean is 15 Gy."""
    plain, patient = patient_with(), patient_with(mean_push={"dose": "20 %", "weight": "50 %"})
    before, after = (objectives(each, 30, "SpinalCord") for each in (plain, patient))
    (added,) = (each for each in after if each not in before)
    assert len(after) == len(before) + 1 and added.type == "max_mean"
    assert (added.dose_gy, added.weight, added.alpha) == approx((0.97 * 0.2 * 15, 15, 0.97 * 0.2))
    prediction = straight(patient, 30)
    sheet = objective_sheet("", PlanProposal(model, patient, prediction, objectives_for(patient, prediction), ()))
    ours, monaco = sheet.decode().split("In Monaco's terms")
    assert ours.count("<td>Max mean") == 2 and ours.count("☐ SpinalCord<") == monaco.count("☐ SpinalCord<") + 1


@pytest.mark.parametrize(("lower_gy", "held_gy"), [(56, 0.98 * 70), (68, 1.03 * 68)])
def test_a_lower_level_is_held_below_the_highest_right_up_to_it_but_never_below_its_own_dose(lower_gy, held_gy):
    lower = ball(f"PTV{lower_gy}", (0, 0, 0), 30)
    case = replace(case_of(PTV, lower), prescriptions=(Prescription(70, PTV), Prescription(lower_gy, lower)))
    found = [each for each in objectives_for(patient_of(case), None) if each.structure == f"opt_{lower_gy}Gy"]
    assert [each.dose_gy for each in found if not each.asks_for_dose] == approx([held_gy])


def test_a_uniform_objective_in_each_system():
    uniform = Objective("PTV", PTV, "uniform_dose", 71.4, 25, "")
    kinds = [[each.kind for each in system.translate([uniform], {"PTV": "PTV"})] for system in (RAYSTATION, ECLIPSE)]
    assert kinds == [["UniformDose"], ["Lower", "Upper"]] and cost_function(uniform, None, True).name == "Target EUD"


def test_eclipses_priorities_keep_their_ratios_when_a_weight_is_too_high():
    def ranks(*weights):
        return priorities([Objective("PTV", PTV, "max_dose", 70, weight, "") for weight in weights])

    assert (ranks(4, 100, 2500), ranks(4, 100, 2500, 10_000)) == ([20, 100, 500], [10, 50, 250, 500])
