"""Choices that were saved beside a case are read, or refused by name."""

import pytest

from priorplan.adapters.dicom.sources import Source
from priorplan.core.base.errors import InputError
from priorplan.core.protocol.choices import parse_choices
from priorplan.plugin.inputs.choices import ChoiceSources


def choices_with(folder, *names):
    (folder / "RS").mkdir()
    (folder / "RS/RS.dcm").touch()
    for name in names:
        (folder / name).write_text("fractions: 20\n")
    return ChoiceSources().for_case(Source("case", folder, (folder / "RS/RS.dcm",)))


@pytest.mark.parametrize(
    "name", ["priorplan.yaml", "priorplan.yml", "priorplan.yaml.txt", "PriorPlan.YAML", "priorplan.yaml.yaml"]
)
def test_the_file_is_read_as_editors_save_it(tmp_path, name):
    assert choices_with(tmp_path, name).fractions == 20


@pytest.mark.parametrize(
    "name",
    [
        *("priorplan", "priorplan (1).yaml", "priorplan - Copy.yaml", ".priorplan.yaml", "prior_plan.yaml"),
        *("priorpaln.yaml", "priorplan.yaml.rtf", "priorplan.json", "priorplan.yam", "RS/priorplan.yaml"),
        *("Copy of priorplan.yaml", "priorplan.yaml "),
    ],
)
def test_a_near_miss_is_refused_by_name(tmp_path, name):
    with pytest.raises(InputError, match="would not be read") as refusal:
        choices_with(tmp_path, name)
    assert str(tmp_path / name) in str(refusal.value)


def test_of_two_files_neither_is_preferred(tmp_path):
    with pytest.raises(InputError, match=r"priorplan\.yml.*priorplan\.yaml"):
        choices_with(tmp_path, "priorplan.yaml", "priorplan.yml")


def test_backups_and_other_files_do_not_stand_in_the_way(tmp_path):
    others = ("priorplan.yaml~", "._priorplan.yaml", "priorplan.log", "notes.txt", "protocol.yaml")
    assert choices_with(tmp_path, "priorplan.yaml", *others).fractions == 20


def test_the_general_file_confirms_no_match(tmp_path):
    (tmp_path / "all.yaml").write_text("match: {Parotid_L: Par 1, Parotid_R: Par 2}")
    settled = ChoiceSources(parse_choices(["Parotid_R=Par 2"]), file=tmp_path / "all.yaml")
    assert settled.for_case(Source("case", tmp_path, ())).unconfirmed == ("Parotid_L",)
