"""The successor filter's small form against the paper's Eq. 13, at its 50 features."""

import runpy
from pathlib import Path

import numpy as np
from measure import fastest_s, show
from threadpoolctl import threadpool_limits

from cosim_agents.makf_sr.filters import SuccessorFilter

literal = runpy.run_path(Path(__file__).parents[1] / "tests/makf_sr/literal.py")
steps = literal["transitions"](25, np.random.default_rng(0))
small, kronecker = SuccessorFilter.fresh(50, 10), literal["KroneckerFilter"](50, 10)

with threadpool_limits(1):
    small_s = fastest_s(lambda: [small.update(phi, g, g, 0.01) for phi, g in steps], 5)
    kronecker_s = fastest_s(lambda: [kronecker.update(phi, g, 0.01) for phi, g in steps], 5)

show("MAKF-SR successor update, small form", 1e6 * small_s / len(steps), "µs")
show("MAKF-SR successor update, Eq. 13", 1e3 * kronecker_s / len(steps), "ms")
show("MAKF-SR successor update, speed-up", kronecker_s / small_s, "times", at_least=1000)
difference = np.abs(small.matrix - kronecker.matrix).max()
show("MAKF-SR successor matrix, largest difference from Eq. 13", difference, at_most=1e-9)
