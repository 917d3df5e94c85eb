"""Match the column names that users type to the ones that their files have."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from citybook.common.errors import InputError, listing, nearest


@lru_cache(maxsize=20_000)
def folded(name: str) -> str:
    """A column's name without its case and spacing."""
    return re.sub(r"[\s_\-]+", "", unicodedata.normalize("NFC", name).casefold())


def matching(name: str, columns: Sequence[str]) -> list[int]:
    """Positions of the exact name, else of those that differ only in case and spacing."""
    exact = [index for index, column in enumerate(columns) if column == name]
    return exact or [i for i, column in enumerate(columns) if folded(column) == folded(name)]


def position(name: str, columns: Sequence[str], where: str) -> int:
    """The position of the one column that `name` means."""
    found = matching(name, columns)
    if not found:
        raise InputError(f'{where} has no column "{name}". {nearest(name, filter(None, columns))}')
    if len(found) > 1:
        twins = listing(columns[index] for index in found)
        raise InputError(f'{where} has {len(found)} columns named "{name}" ({twins}). Rename one.')
    return found[0]


def require_columns(columns: Iterable[object], names: Iterable[object], where: str) -> None:
    """Refuse a frame given to the library that lacks one of these exact column names."""
    known = list(columns)
    for name in names:
        if name not in known:
            raise InputError(f'{where} has no column "{name}". {nearest(str(name), known)}')


def assignments(entries: Iterable[str], parameter: str) -> dict[str, str]:
    """The values that a parameter gives to columns, each written `column=value`."""
    pairs = {entry: [side.strip() for side in entry.rpartition("=")] for entry in entries}
    for entry, (name, _, value) in pairs.items():
        if not (name and value):
            raise InputError(f'Parameter "{parameter}": write "{entry}" as column=value.')
    return {name: value for name, _, value in pairs.values()}
