"""The Pyomo models, and the one adapter that hands them to HiGHS."""

import sys
from importlib import import_module

# Where SciPy is loaded, as it is after Numba, Pyomo loads scipy.stats at once: over half a second.
# Where it does not see SciPy, it waits until it needs it, and these models never do.
if _scipy := sys.modules.pop("scipy", None):
    try:
        import_module("pyomo.common.dependencies")
    finally:
        sys.modules["scipy"] = _scipy
