"""pyRadPlan's fluence optimization."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pyRadPlan.optimization.problems import get_problem_from_pln
from pyRadPlan.optimization.solvers import OptimizerSciPy

from ...core.base.errors import InputError
from ...core.dose_engine.optimizer import FURTHER_ROUNDS
from ...core.dosimetry.dose import Dose
from ...core.geometry.grid import Array
from .influence import Influence, photon_plan
from .objectives import Term
from .phantom import Phantom

STEPS, _FURTHER_STEPS = 200, 60


class _Solver(OptimizerSciPy):
    """A solver that starts from given weights. pyRadPlan's own starts from zero, and a key press ends it early."""

    def __init__(self, start: Array, steps: int) -> None:
        super().__init__()
        self._start, self.max_iter, self.max_time = start, steps, np.inf
        self.display = self.allow_keyboard_cancel = False

    def solve(self, x0: Any) -> tuple[Any, dict[str, Any]]:
        return super().solve(self._start)


def solve(terms: Sequence[Term], phantom: Phantom, influence: Influence) -> Array:
    """Returns the beamlets' weights. pyRadPlan has no constraints, so a broken one is retried with more weight."""
    sampled = influence.only_in(np.any([term.mask for term in terms], axis=0))
    weights = _solved(terms, phantom, sampled, _Solver(np.zeros(influence.beamlets), STEPS))
    for _ in range(FURTHER_ROUNDS):
        dose = Dose(phantom.grid, (influence.matrix @ weights.astype(np.float32)).reshape(phantom.grid.shape))
        earlier, terms = list(terms), [term.firmer_if_broken(dose) for term in terms]
        if terms == earlier:
            break
        weights = _solved(terms, phantom, sampled, _Solver(weights, _FURTHER_STEPS))
    return weights


def _solved(terms: Sequence[Term], phantom: Phantom, influence: Influence, solver: _Solver) -> Array:
    # Overlap priorities would crop each volume by the others, and ours are cropped as the protocol says.
    settings = {"problem": "nonlin_fluence", "solver": "scipy", "apply_overlap": False}
    problem: Any = get_problem_from_pln(photon_plan(prop_opt=settings))
    problem.solver = solver
    volumes = phantom.structure_set([("OAR", term.mask, [term.function]) for term in terms])
    weights, result = problem.solve(phantom.ct, volumes, influence.steering, influence.dij)
    if not (np.isfinite(weights).all() and np.isfinite(result["fun"]) and weights.any()):
        raise InputError(f"pyRadPlan found no plan: {result['message']}")
    return weights
