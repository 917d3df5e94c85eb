"""The exceptions that citybook raises, and the phrases that their messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in a user's files or parameters. The message names the cause and the remedy."""


class CheckError(Exception):
    """A method check failed, so the results cannot be trusted."""


class BuildError(Exception):
    """A chapter or a publishing step failed for a reason other than bad input."""


def listing(names: Iterable[object], *, most: int = 8) -> str:
    """Quote the first few names and count the rest."""
    quoted = [f'"{name}"' for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def nearest(name: str, known: Iterable[object]) -> str:
    """Suggest the known names closest to a misspelt one, or list them if none is close."""
    by_folded = {str(candidate).casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold(), by_folded, n=3)
    if close:
        return "Did you mean " + " or ".join(f'"{by_folded[match]}"' for match in close) + "?"
    return f"Choose from {listing(by_folded.values(), most=30)}."
