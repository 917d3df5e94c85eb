"""The output formats that a user can ask for."""

from collections.abc import Iterable

from citybook.common.errors import InputError, nearest
from citybook.publish.quarto import QUARTO_FORMATS, require_quarto

FORMATS = ("html", "pdf", *QUARTO_FORMATS)


def checked_formats(names: Iterable[str]) -> list[str]:
    """The formats, each once, after making sure that they can be made here."""
    formats = list(dict.fromkeys(name.strip().lower() for name in names))
    for name in formats:
        if name not in FORMATS:
            raise InputError(f'There is no format "{name}". {nearest(name, FORMATS)}')
        if name in QUARTO_FORMATS:
            require_quarto()
    return formats
