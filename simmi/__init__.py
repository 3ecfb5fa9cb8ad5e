"""Fast Monte Carlo studies of measurement invariance and differential item functioning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simmi.api.analysis import analyze as analyze
    from simmi.api.planning import sample_size as sample_size
    from simmi.api.prediction import prediction_bias as prediction_bias
    from simmi.api.selection import selection_accuracy as selection_accuracy
    from simmi.api.study import generate as generate
    from simmi.api.study import load as load
    from simmi.api.study import open_study as open_study
    from simmi.api.study import run as run
    from simmi.errors import InputError as InputError
    from simmi.simulation.scenarios.scenario import Scenario as Scenario

__version__ = "0.1.0"

# Each name loads its libraries when first used, so that importing simmi is instant.
_HOMES = {
    "analyze": "api.analysis",
    "generate": "api.study",
    "InputError": "errors",
    "load": "api.study",
    "open_study": "api.study",
    "prediction_bias": "api.prediction",
    "run": "api.study",
    "sample_size": "api.planning",
    "Scenario": "simulation.scenarios.scenario",
    "selection_accuracy": "api.selection",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simmi' has no attribute '{name}'")
    return getattr(import_module(f"simmi.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
