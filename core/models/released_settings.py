"""The settings with which priorplan 0.3.0 trained, for the model files that state none. Never change this table."""

from typing import Any

_BEAM = {"beamlet_mm": 5.0, "build_up_mm": 4.0, "narrow_sigma_mm": 2.5, "ray_step_mm": 3.0}
_STYLE = ("name", "steps", "organs", "critical", "tissue", "falloff", "modulation", "by_volume")
_STYLES = (
    (("light", 60, 0, 0, 0.0075, 0.005, 0.3, True), ("usual", 90, 0.018, 0.1, 0.0075, 0.005, 0.3, True)),
    (
        ("tight", 45, 0.02, 0.02, 0.0075, 1.0, 0.1, False),
        ("modulated", 65, 0.04, 0.06, 0.003, 0.005, 0.15, False),
        ("heavy", 40, 0.15, 0.4, 0.0075, 0.3, 0.08, False),
    ),
)
RELEASED_SETTINGS: dict[str, dict[str, Any]] = {
    "voxel-trees": {
        "beam": _BEAM
        | {"arc_step_deg": 20.0, "aperture_margin_mm": 7.5, "attenuation_per_mm": 0.004, "surface_dose": 0.6}
        | {"wide_sigma_mm": 15.0, "wide_share": 0.11, "is_upright": True},
        "points": {"target": 9000, "near": 5000, "far": 4000, "organ": 600},
        "styles": [[dict(zip(_STYLE, style, strict=True)) for style in series] for series in _STYLES],
        "part_voxels": 2500,
    },
    "beam-gru": {
        "beam": _BEAM
        | {"arc_step_deg": 10.0, "aperture_margin_mm": 5.0, "attenuation_per_mm": 0.0032, "surface_dose": 0.4}
        | {"wide_sigma_mm": 22.0, "wide_share": 0.16, "is_upright": False},
        "part_voxels": 20_000,
    },
}
