import re
import shutil

import pytest
from building import editing
from running import ROOT, read, run

from priorplan.plugin import api


def test_the_manuals_example_runs_and_gives_what_the_commands_give(demo, tmp_path, monkeypatch, capsys):
    for name in ("library", "new-patient", "poor-plan"):
        shutil.copytree(demo / name, tmp_path / name)
    for folder in list(tmp_path.glob("library/phantom-1*")):
        shutil.rmtree(folder)
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    exec(example, found := {})
    assert "rectum-PTV max_eud" in capsys.readouterr().out and found["passed_over"] == {}
    assert (found["checked"].status, found["checked"].verdict) == (1, "Flagged")

    assert run("predict", "new-patient", "--model", "my.model", "-o", "cli", "--not-spared", "PenileBulb").status == 0
    assert read(tmp_path / "cli/new-patient/objectives.json") == found["predicted"].objectives
    assert run("check", "poor-plan", "--model", "my.model", "-o", "cli").status == 1
    assert read(tmp_path / "cli/poor-plan/qa.json") == found["checked"].qa

    assert run("eligibility", "new-patient", "--model", "my.model", "-o", "cli").status == 0
    assert read(tmp_path / "cli/new-patient/eligibility.json") == found["eligible"].eligibility

    planned = api.plan("new-patient", "my.model", "out")
    again = api.check("new-patient", "my.model", "out", dose_file=planned.report.with_name("dose.dcm"))
    assert read(planned.report.with_name("prediction.json")) == planned.prediction
    assert again.qa["flagged"] == planned.qa["flagged"] and again.objectives is None


def test_options_and_warnings_are_those_of_the_commands(case, model_path, tmp_path):
    choices = api.Choices(prescription={"PTV_7800": "60 Gy"}, fractions=20)
    with editing(case / "RP.dcm") as plan:
        plan.FractionGroupSequence[0].NumberOfFractionsPlanned = 20
    with pytest.raises(api.InputError, match="may not hold, any_regime=True") as refused:
        api.predict(case, model_path, tmp_path / "out", choices=choices)
    assert [remedy.kind for remedy in refused.value.remedies] == ["regime"]
    found = api.predict(case, model_path, tmp_path / "out", export=True, any_regime=True, choices=choices)
    assert found.warnings == (*found.prediction["warnings"], "Only an approved model gives an Eclipse template.")
    assert len(found.warnings) > 1 and found.report.with_name("objective-sheet.html").is_file()
    with pytest.raises(api.InputError, match="not 'fixed'"):
        api.plan(case, model_path, tmp_path / "out", objectives="fixed")
    with pytest.raises(api.InputError, match="0 to 5, not 6"):
        api.plan(case, model_path, tmp_path / "out", rounds=6)
    with pytest.raises(api.InputError, match="Name the protocol with protocol="):
        api.train(case, tmp_path / "model")
    with pytest.raises(api.InputError, match=r"own folder.* Choose another out"):
        api.check(case, model_path, case.parent)
    with pytest.raises(api.InputError, match="no option neighbours=7"):
        api.train(case, tmp_path / "model", method="ovh-neighbours", options={"neighbours": 7})


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        (api.Choices(prescription={"PTV_7800": 78}), "no unit"),
        (api.Choices(match={"Rectum": "Rektum"}), "not there"),
        (api.Choices(match={"Rectum": " "}), "empty name"),
        (api.Choices(prescription={"PTV_7800": "none"}), r"choices=Choices\(prescription="),
        (api.Choices(fractions=0), "cannot be 0"),
        (api.Choices(fractions=7), "7 fractions"),
    ],
)
def test_what_a_command_refuses_raises(choices, cause, case, model_path, tmp_path):
    with pytest.raises(api.InputError, match=cause):
        api.predict(case, model_path, tmp_path / "out", choices=choices)
