"""Image classifiers that keep every useful cue.

`load` opens a run that `ifm train` wrote. `infoflow.torch` has the information-flow loss for PyTorch.
"""

from importlib import import_module
from importlib.metadata import version
from pathlib import Path

try:
    import_module("infoflow._native")
except ModuleNotFoundError:
    raise
except ImportError as error:
    _packages = Path(__file__).with_name("system-packages.txt").read_text().strip()
    raise ImportError(
        f"infoflow cannot load a library of the system's: {error}. On Debian or Ubuntu, run this, and then build "
        f"infoflow again if it was built on another release:\n  sudo apt-get install {_packages}"
    ) from error

from infoflow._model import Model, Predictions, load

__all__ = ["Model", "Predictions", "load"]
__version__ = version("infoflow")
