"""Monte Carlo simulation and theory of random linear channels, y = f(Hx + noise).

    import haarvest

    results = haarvest.run(matrix="wbes", prior="bpsk", inputs=256, beta=1.1, ebn0_db=range(9))
    haarvest.plot(results).savefig("ber.pdf")

Keywords are the keys of a job file. Lists, ranges and arrays are axes.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .datasets import open, theory
    from .decoders import decoder
    from .figures import draw as plot
    from .inference import Decoded, decode
    from .job_runner import run
    from .trials import Trials, draw

__all__ = ["Decoded", "Trials", "decode", "decoder", "draw", "open", "plot", "run", "theory"]

# Public name -> (module, attribute). Imports are lazy, since NumPy and xarray take up to a second to load.
_LAZY_ATTRIBUTES = {
    "__version__": ("_core", "version"),
    "Decoded": ("inference", "Decoded"),
    "Trials": ("trials", "Trials"),
    "decode": ("inference", "decode"),
    "decoder": ("decoders", "decoder"),
    "draw": ("trials", "draw"),
    "open": ("datasets", "open"),
    "plot": ("figures", "draw"),
    "run": ("job_runner", "run"),
    "theory": ("datasets", "theory"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY_ATTRIBUTES:
            raise AttributeError(f"module 'haarvest' has no attribute '{name}'")
        module, attribute = _LAZY_ATTRIBUTES[name]
        return getattr(import_module(f".{module}", __name__), attribute)

    def __dir__() -> list[str]:
        return __all__
