"""pyRadPlan's dose from each beamlet."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from pyRadPlan import settings
from pyRadPlan.dij import Dij
from pyRadPlan.dose.engines import get_engine
from pyRadPlan.plan import PhotonPlan
from pyRadPlan.stf import SteeringInformation, validate_stf
from pyRadPlan.stf.generators import get_generator
from scipy.sparse import csc_array

from ...core.base.atomic_write import write_file
from ...core.geometry.grid import Array
from .phantom import Field, Phantom

_NUMBERING = ("beam_num", "ray_num", "bixel_num")

# Left alone it would take a GPU where it finds one, and our objective functions are NumPy's.
settings.xp.prefer_gpu, settings.xp.preferred_cpu_array_backend = False, "numpy"


@dataclass(frozen=True, eq=False)
class Influence:
    steering: SteeringInformation
    dij: Dij

    @property
    def beamlets(self) -> int:
        return self.steering.total_number_of_bixels

    @property
    def matrix(self) -> csc_array:
        """The dose from each beamlet, with the shape (voxel, beamlet)."""
        scenarios: Any = self.dij.physical_dose
        return scenarios.item()

    def only_in(self, mask: Array) -> "Influence":
        """Returns the influence on the mask's voxels alone, which spares the solver the others at every step."""
        whole = self.matrix
        kept = np.flatnonzero(mask[whole.indices])
        starts = np.searchsorted(kept, whole.indptr).astype(whole.indptr.dtype)
        matrices = np.empty(1, object)
        matrices[0] = csc_array((whole.data[kept], whole.indices[kept], starts), whole.shape)
        return Influence(self.steering, self.dij.model_copy(update={"physical_dose": matrices}))


def photon_plan(**parts: Any) -> PhotonPlan:
    """Makes a plan of one fraction, since pyRadPlan's objective doses are per fraction."""
    return PhotonPlan(machine="Generic", num_of_fractions=1, **parts)


def influence_of(
    phantom: Phantom, targets: Array, fields: Sequence[Field], beamlet_mm: float, cache: Path | None = None
) -> Influence:
    """Calculates the dose of beamlets that cover the mask `targets`. It is saved only if a `cache` is named."""
    plan = photon_plan(
        prop_stf={
            "generator": "photonIMRT",
            "gantry_angles": [field.gantry_deg for field in fields],
            "couch_angles": [field.couch_deg for field in fields],
            "iso_center": np.array([field.isocentre_mm[::-1] for field in fields]),
            "bixel_width": beamlet_mm,
        },
        prop_dose_calc={"engine": "SVDPB", "dose_grid": phantom.ct.grid},
    )
    volumes = phantom.structure_set([("TARGET", targets & phantom.in_body, []), ("EXTERNAL", phantom.in_body, [])])
    generator, engine = get_generator(plan), get_engine(plan)
    generator.console_progress = engine.console_progress = False
    steering = validate_stf(generator.generate(phantom.ct, volumes))

    content = repr((version("pyRadPlan"), phantom.grid, fields, beamlet_mm)).encode()
    digest = sha256(content + phantom.hu.tobytes() + phantom.in_body.tobytes() + targets.tobytes()).hexdigest()
    path = cache and cache / f"{digest[:32]}.npz"
    if path and (kept := _read(path, phantom, steering)):
        return kept
    with np.errstate(divide="ignore", invalid="ignore"):  # its ray tracer, for a ray along an axis
        dij = engine.calc_dose_influence(phantom.ct, volumes, steering)
    # Its tissue parameters would tie the matrix to one set of volumes, and physical dose needs none.
    influence = Influence(steering, dij.model_copy(update=dict.fromkeys(("alphax", "betax", "tissue_class_ix"))))
    if path:
        _write(path, influence)
    return influence


def _write(path: Path, influence: Influence) -> None:
    content, matrix = BytesIO(), influence.matrix
    numbering = {name: getattr(influence.dij, name) for name in _NUMBERING}
    np.savez(content, data=matrix.data, indices=matrix.indices, indptr=matrix.indptr, **numbering)
    write_file(path, content.getvalue())


def _read(path: Path, phantom: Phantom, steering: SteeringInformation) -> Influence | None:
    """Returns a cached influence, or None if its file is missing or damaged."""
    try:
        with np.load(path) as kept:
            shape = phantom.grid.size, steering.total_number_of_bixels
            matrix = csc_array((kept["data"], kept["indices"], kept["indptr"]), shape)
            fields = {name: kept[name] for name in _NUMBERING}
        matrix.check_format()
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        return None
    fields |= {"dose_grid": phantom.ct.grid, "ct_grid": phantom.ct.grid, "num_of_beams": len(steering.beams)}
    return Influence(steering, Dij.model_validate(fields | {"physical_dose": matrix}))
