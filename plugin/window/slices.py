"""Axial slices of the predicted dose, the planned dose and their difference, seen from the feet."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QSlider, QWidget

from ...core.anatomy.matched_case import MatchedCase
from ...core.geometry.grid import Array
from ...core.geometry.structure import Contours, Region, Structure, bounds_mm
from ..session.state import State
from .widgets import across, down, named

_DIFFERENCE_SHARE = 0.2  # of the prescription, at the ends of the colour scale
_LETTER_ROOM_MM = 25  # around the body
_TARGET, _ORGAN, _SKIN = "#d0021b", "#1c1f23", "#7a828a"


@dataclass(frozen=True)
class _Pane:
    axes: Axes
    image: AxesImage
    gy: Array


class Slices(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.canvas, self._where = FigureCanvasQTAgg(Figure()), QLabel()
        self._slider = named(QSlider(Qt.Orientation.Horizontal), "slice")
        self._slider.valueChanged.connect(self._move)
        self.canvas.mpl_connect("scroll_event", self._scroll)
        self._state: State | None = None
        self.panes: dict[str, _Pane] = {}
        self.setLayout(down((self.canvas, 1), across((self._slider, 1), self._where)))

    def show_state(self, state: State) -> None:
        earlier, self._state = self._state, state
        if not state.has_new(earlier, "forecast", "planned", "predicted"):
            return
        figure, self.panes = self.canvas.figure, {}
        figure.clear()
        if state.forecast:
            patient = state.forecast.patient
            predicted, planned = (dose and dose.gy for dose in (state.predicted, state.planned and state.planned.dose))
            difference = None if predicted is None or planned is None else planned - predicted
            doses = {"Predicted": predicted, "Planned": planned, "Planned − predicted": difference}
            for place, (title, gy) in enumerate(doses.items()):
                self._add_pane(figure, place, title, gy, patient)
            grid, centre_mm = patient.dose_grid, bounds_mm(patient.levels[0].whole.region)[:, 0].mean()
            if not (earlier and earlier.forecast and earlier.forecast.patient.dose_grid == grid):
                self._slider.setRange(0, grid.shape[0] - 1)
                self._slider.setValue(int(np.abs(grid.centres_mm(0) - centre_mm).argmin()))
        self._move()

    def _add_pane(self, figure: Figure, place: int, title: str, gy: Array | None, patient: MatchedCase) -> None:
        axes = figure.add_axes((0.02 + 0.47 * (place % 2), 0.52 - 0.5 * (place // 2), 0.42, 0.43))
        axes.set(xticks=[], yticks=[])
        axes.set_title(title, fontsize=9, y=1, pad=3)
        if gy is None:
            axes.text(0.5, 0.5, "not available", ha="center", color=_SKIN, transform=axes.transAxes)
            return
        (_, front, right), (_, back, left) = patient.dose_grid.bounds_mm
        most_gy = patient.prescription_gy * (_DIFFERENCE_SHARE if place == 2 else 1.1)
        scale = {"cmap": "RdBu_r", "vmin": -most_gy} if place == 2 else {"cmap": "YlGnBu", "vmin": 0}
        image = axes.imshow(gy[0], extent=(right, left, back, front), vmax=most_gy, **scale)  # pyright: ignore
        body = bounds_mm(patient.body) + _LETTER_ROOM_MM * np.array([[-1], [1]])
        axes.set(xlim=body[:, 2], ylim=body[::-1, 1])
        for letter, x, y in (("R", 0.03, 0.5), ("L", 0.97, 0.5), ("A", 0.5, 0.96), ("P", 0.5, 0.035)):
            axes.text(x, y, letter, fontsize=9, color=_SKIN, ha="center", va="center", transform=axes.transAxes)
        if place or (self._state and self._state.planned is None):  # else the planned dose's scale serves both
            bar = figure.colorbar(image, axes.inset_axes((1.02, 0, 0.035, 1)), extend="both" if place == 2 else "max")
            bar.ax.set_title("Gy", fontsize=8)
            bar.ax.tick_params(labelsize=8)
        self.panes[title] = _Pane(axes, image, gy)

    def _scroll(self, event: Any) -> None:
        self._slider.setValue(self._slider.value() + int(np.sign(event.step)))

    def _move(self) -> None:
        if self._state and (forecast := self._state.forecast):
            patient, index = forecast.patient, self._slider.value()
            z_mm = float(patient.dose_grid.centres_mm(0)[index])
            self._where.setText(f"z = {z_mm:.1f} mm")
            regions = [(patient.body, _SKIN), *((organ.whole.region, _ORGAN) for organ in patient.organs)]
            regions += [(part.region, _TARGET) for part in patient.targets]
            drawn = [(line, colour) for region, colour in regions for line in _outlines(region, z_mm, patient)]
            lines, colours = [line for line, _ in drawn], [colour for _, colour in drawn]
            for pane in self.panes.values():
                pane.image.set_data(pane.gy[index])
                for old in list(pane.axes.collections):
                    old.remove()
                pane.axes.add_collection(LineCollection(lines, colors=colours, linewidths=0.9), autolim=False)
        self.canvas.draw_idle()


def _outlines(region: Region, z_mm: float, patient: MatchedCase) -> list[Array]:
    """Closed lines in (x, y)."""
    if isinstance(region, Structure) and isinstance(shape := region.shape, Contours):
        planes = np.flatnonzero((shape.slabs_mm[:, 0] <= z_mm) & (z_mm < shape.slabs_mm[:, 1]))
        return [np.r_[outline, outline[:1]][:, ::-1] for plane in planes for outline in shape.polygons[plane]]
    grid, voxels = patient.grid, patient.voxelizer.voxels(region)
    share = np.zeros(grid.shape[1:])
    start = share.size * np.abs(grid.centres_mm(0) - z_mm).argmin()
    own = slice(*voxels.indices.searchsorted([start, start + share.size]))
    share.flat[voxels.indices[own] - start] = voxels.cc[own] / grid.voxel_cc
    return list(contour_generator(grid.centres_mm(2), grid.centres_mm(1), share).lines(0.5))  # pyright: ignore
