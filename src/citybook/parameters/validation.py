"""The one validator of parameters, called by the command line and again inside the notebook."""

import glob
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from citybook.common.errors import InputError, nearest
from citybook.inputs.datasets import datasets
from citybook.inputs.sources import expand
from citybook.parameters.kinds import FILE_KINDS, Kind

NONE = ""
"""Says "no value" even where a named data set has one, whereas `None` says "not given"."""


def validate(
    given: Mapping[str, Any], kinds: Mapping[str, Kind], *, chapter: str, folder: Path
) -> dict[str, Any]:
    """Convert each given value to its declared type, with paths made absolute against `folder`."""
    values: dict[str, Any] = {}
    for name, value in given.items():
        if name not in kinds:
            raise InputError(f'{chapter} has no parameter "{name}". {nearest(name, kinds)}')
        if value is None:
            values[name] = None
        elif value in (NONE, [], "none", "None") and "none" not in kinds[name].arguments:
            values[name] = NONE
        else:
            values[name] = kinds[name].convert(name, value)
            if kinds[name].name in FILE_KINDS:
                values[name] = _locate(name, values[name], chapter, folder)
    return values


def _locate(parameter: str, value: str | list[str], chapter: str, folder: Path) -> Any:
    if isinstance(value, list):
        return [_locate(parameter, item, chapter, folder) for item in value]
    named = [name for name, found in datasets(chapter).items() if found.supplies(parameter)]
    if value in named:
        return value
    path = folder / Path(value).expanduser()
    if not path.exists():
        if "," in value and all((folder / item).exists() for item in value.split(",")):
            return _locate(parameter, value.split(","), chapter, folder)
        if not glob.has_magic(value):
            siblings = [str(Path(value).with_name(p.name)) for p in sorted(path.parent.glob("*"))]
            error = InputError(f'Parameter "{parameter}": there is no file "{value}".')
            if siblings or named:
                # A note reaches the terminal, but not a batch's index, which is handed on.
                error.add_note(nearest(value, siblings + named))
            raise error
        path = Path(glob.escape(str(folder))) / Path(value).expanduser()
    expand(path)
    return str(path)
