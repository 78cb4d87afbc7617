"""The re-planning study in pyRadPlan, and the built-in optimizer against pyRadPlan's.

Usage: python benchmarks/replanning.py head-neck WORK MODEL DICOM
       python benchmarks/replanning.py prostate WORK [PHANTOMS]
       python benchmarks/replanning.py speed MODEL CASE...
       python benchmarks/replanning.py pareto WORK DICOM [PLANS]
DICOM is what openkbp_to_dicom.py wrote. WORK keeps the plans and the influence matrices (about 12 GB for head-neck), so
a second run with another model only makes the plans whose objectives have changed.
"""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from openkbp_scores import score
from threadpoolctl import threadpool_limits
from timing import PRIORPLAN, row, timed

from priorplan.adapters.pyradplan.system import BEAMLET_MM, pyradplan_engine
from priorplan.core import workflow
from priorplan.core.anatomy.preparation import prepare
from priorplan.core.dose_engine.engine import BuiltIn, Engine
from priorplan.core.models.model_file import load_model
from priorplan.core.plan.case import PlannedDose
from priorplan.core.protocol.choices import Choices
from priorplan.core.replanning.arms import Arm
from priorplan.core.replanning.scores import MEAN, Scores, normalized
from priorplan.plugin.demo.flow import Phantom
from priorplan.plugin.demo.phantoms import prostate_phantom
from priorplan.plugin.inputs.cases import exported
from priorplan.plugin.inputs.choices import ChoiceSources
from priorplan.plugin.inputs.protocols import load_protocol

TUNED_FIXED = {"head-neck": "fixed:0.1:0.25", "prostate": "fixed:0.1"}  # on training cases
FIRST_PHANTOM = 101  # the demo's library has the first twelve


def arms_for(name: str) -> tuple[str, ...]:
    return "predicted", TUNED_FIXED[name], "fixed", "median"


def study(cases: Path, model: Path, work: Path, name: str) -> None:
    engine = "--engine", "pyradplan", "--cache", work / "cache"
    arms = (f"--arm={arm}" for arm in arms_for(name))
    timed(PRIORPLAN, "study", cases, "--model", model, "-o", work / name, *engine, *arms)
    found = json.loads((work / name / "study.json").read_text())
    row("Arm", "Cases", "Coverage", "Target D98", "Target D2", "Organ mean", "Hot cc", "Goals met", "Limits broken")
    for arm in found["arms"]:
        doses = (arm[key] for key in ("target_d98_gy", "target_d2_gy", "organ_mean_gy", "tissue_gy"))
        row(
            arm["arm"],
            arm["cases"],
            f"{arm['coverage']:.1%}",
            *doses,
            f"{arm['organ_goals_met']:.0%}",
            arm["broken_limits"],
        )
    print()
    row("Predicted minus", "Organ mean", "At equal coverage", "p", "Higher with p < 0.05, unadjusted")
    for duel in (duel for duel in found["duels"] if duel["arm"] == "predicted"):
        organs = [each for each in duel["differences"] if not each["structure"].startswith("Target")]
        worse = [
            f"{each['structure']} {each['metric']} {each['agreement']['mean']:+.1f} (p {each['p']:.2g})"
            for each in organs
            if each["agreement"]["mean"] > 0 and (each["p"] or 1) < 0.05
        ]
        means = (duel[key]["mean"] for key in ("organ_mean", "at_equal_coverage"))
        row(duel["rival"], *means, f"{duel['p']:.2g}", "; ".join(worse) or "none")
    print("\nAchieved minus predicted mean dose:")
    for organ, error in found["arms"][0]["achieved_minus_predicted"].items():
        print(f"  {organ}: {error['mean']:+.1f} ± {error['sd'] or 0:.1f} Gy")


def head_neck(work: str, model: str, dicom: str) -> None:
    study(Path(dicom, "validation-blind"), Path(model), Path(work), "head-neck")
    keys = (
        "target_criteria_met",
        "organ_criteria_met",
        *(f"{key}_minus_reference" for key in ("target_d95", "target_d1", "organ_mean")),
    )
    print()
    row("Arm", *keys)
    for name in (Arm.parse(arm).name for arm in arms_for("head-neck")):
        found = score(Path(work, "head-neck", name), Path(dicom))
        row(name, *(f"{found[key]:.3f}" for key in keys))


def prostate(work: str, phantoms: str = "8") -> None:
    """Synthetic patients with one arc, and the demo's model."""
    model, cases = Path(work, "demo", "prostate.model"), Path(work, "phantoms")
    if not model.is_file():
        timed(PRIORPLAN, "demo", "-o", model.parent)
    for seed in range(FIRST_PHANTOM, FIRST_PHANTOM + int(phantoms)):
        Phantom(cases / f"phantom-{seed}", prostate_phantom(seed)).export()
    study(cases, model, Path(work), "prostate")


def pareto(work: str, dicom: str, plans: str = "30") -> None:
    """Models from some training plans and from their Pareto plans, each asked about as many validation patients."""
    libraries = Path(work, "clinical"), Path(work, "pareto")
    cases, new = (sorted(Path(dicom, split).iterdir())[: int(plans)] for split in ("train", "validation-blind"))
    timed(PRIORPLAN, "library", "add", libraries[0], *cases, "--protocol", "head-neck")
    print(timed(PRIORPLAN, "pareto", libraries[0], "-o", libraries[1], "--beamlet", 10, allowed=(0, 2)).out)
    for library in libraries:
        timed(PRIORPLAN, "train", library, "-o", library.with_suffix(".model"))
    models, means_gy = [load_model(library.with_suffix(".model")) for library in libraries], defaultdict(list)
    for member in exported(new, ChoiceSources()):
        patient = prepare(member.open().read_case(), models[0].protocol, member.choices)
        predictions = [model.predict(patient) for model in models]
        for organ in patient.organs:
            means_gy[organ.slot].append([each.dvhs[organ.whole].measure_gy("mean", 1) for each in predictions])
    row("Organ", "Patients", "Clinical model (Gy)", "Pareto model (Gy)", "Pareto is lower")
    for organ, pairs in sorted(means_gy.items()):
        row(organ, len(pairs), *np.mean(pairs, axis=0).tolist(), f"{np.mean(np.diff(pairs) < 0):.0%}")


def speed(model: str, *cases: str) -> None:
    """CPU seconds on one thread, from objectives to dose. Each engine has run once before, to compile and import."""
    loaded, members = load_model(Path(model)), exported([Path(case) for case in cases], ChoiceSources())
    row("Case", "Engine", "First run (s)", "Again (s)", "Coverage", "Target D2", "Organ mean", "Organ goals met")
    for member in members:
        case = member.open().read_case()
        forecast = workflow.forecast(case, loaded, member.choices)
        for name, make in {"built-in": BuiltIn, "pyRadPlan": pyradplan_engine}.items():
            if member is members[0]:
                warm_up(make)
            engine, seconds = make(BEAMLET_MM), []
            for _ in range(2):
                start, dose = time.process_time(), engine.dose(forecast.objectives, case, forecast.patient.body)
                seconds.append(time.process_time() - start)
            found = Scores.of(forecast, normalized(forecast.patient, PlannedDose(dose)))
            hot_gy, mean_gy = (
                found.targets["Target at 100%"]["D2%[Gy]"],
                np.mean([own[MEAN] for own in found.organs.values()]),
            )
            goals = f"{sum(found.organ_goals)}/{len(found.organ_goals)}"
            row(member.name, name, *seconds, f"{found.coverage:.1%}", hot_gy, mean_gy, goals)


def warm_up(make: Callable[[float], Engine]) -> None:
    case = prostate_phantom(1)
    case = replace(case, beams=(replace(case.beams[0], span_deg=0),))
    patient = prepare(case, load_protocol("prostate"), Choices())
    make(20).dose(workflow.objectives_for(patient, None), case, patient.body)


if __name__ == "__main__":
    with threadpool_limits(1):
        {"head-neck": head_neck, "prostate": prostate, "pareto": pareto, "speed": speed}[sys.argv[1]](*sys.argv[2:])
