"""A model of each later recipe, made from synthetic prostate phantoms, predicts what it did for the stored case."""

import zipfile

import numpy as np
from running import ROOT, read, run

from priorplan.core.model_file import load_model


def test_recipe_2_of_voxel_trees_predicts_what_it_did(tmp_path):
    for archive in ("format-1.zip", "voxel-trees-2.zip"):
        zipfile.ZipFile(ROOT / "tests/stored" / archive).extractall(tmp_path)
    recipes = [load_model(tmp_path / name).method.recipe for name in ("voxel-trees.model", "voxel-trees-2.model")]
    assert recipes == [1, 2]
    use = ("--model", tmp_path / "voxel-trees-2.model", "-o", tmp_path / "out")
    assert run("predict", tmp_path / "case", *use).status == 0
    found = read(tmp_path / "out/case/prediction.json")["structures"]
    for name, curves in read(tmp_path / "voxel-trees-2.json").items():
        for key, expected_gy in curves.items():
            assert np.abs(np.subtract(found[name][key], expected_gy)).mean() < 0.25
