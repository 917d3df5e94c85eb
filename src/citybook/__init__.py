"""Five models of the city: flows, site similarity, taxi demand, missing ratings, compactness.

Each topic is a subpackage: `flows`, `similarity`, `taxi`, `ratings` and `compactness`.
"""

from importlib import import_module
from typing import Any

from citybook.common.errors import InputError

__all__ = ["InputError"]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    # Subpackages load on first use, so that the command line starts without NumPy.
    try:
        return import_module(f"{__name__}.{name}")
    except ModuleNotFoundError as error:
        if error.name != f"{__name__}.{name}":
            raise
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}") from None
