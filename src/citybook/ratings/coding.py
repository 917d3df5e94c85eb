"""Turn ratings, however they are written, into steps on a scale. Yes or no is a scale of two."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from citybook.common.errors import InputError, listing

MOST_STEPS = 21
Key = float | str
_YES: frozenset[Key] = frozenset({1.0, "yes", "y", "true", "t"})
_NO: frozenset[Key] = frozenset({0.0, "no", "n", "false", "f"})


@dataclass(frozen=True)
class Coding:
    """`events` is 1, 0 or NaN for each row. The lists give the values counted as 1 and as 0.

    For ordinal ratings, `events` is the row's place in the `scale`, and the lists are empty.
    """

    events: pd.Series
    event_values: list[str]
    other_values: list[str]
    scale: tuple[float, ...] = (0.0, 1.0)

    @property
    def is_ordinal(self) -> bool:
        """Whether the ratings were kept on their scale."""
        return not self.event_values

    @property
    def values(self) -> pd.Series:
        """Each row's rating as a number."""
        return self.events.map(dict(enumerate(self.scale))).astype(float)


def code_ratings(
    ratings: pd.Series,
    *,
    event: Sequence[object] = (),
    threshold: float | None = None,
    unrated: Sequence[object] = (),
    ordinal: bool | None = False,
) -> Coding:
    """Decide which ratings are the event, y = 1.

    They are those of `threshold` or more, or those listed in `event`. With neither, the event is
    1, yes or true; else the larger of two numbers; else the rarer of two words. Empty cells and
    the values in `unrated` are missing. Case and surrounding spaces do not matter.

    With `ordinal`, numbers and ordered categories keep their scale instead. None does that if
    there are more than two, and neither `threshold` nor `event` is given.

    >>> code_ratings(pd.Series([5, 2, None, 4]), threshold=4).events.tolist()
    [1.0, 0.0, nan, 1.0]
    """
    where = f'Column "{ratings.name}"'
    if len(event) and threshold is not None:
        raise InputError('Set "event" or "threshold", not both.')
    codes, distinct = pd.factorize(ratings, sort=False)
    counts, skipped = np.bincount(codes + 1)[1:], {"", *_keys(unrated)}
    keys = {code: key for code, value in enumerate(distinct) if (key := _key(value)) not in skipped}
    rows: Counter[Key] = Counter()
    spellings: dict[Key, str] = {}
    for code, key in sorted(keys.items(), key=lambda item: (isinstance(item[1], str), item[1])):
        rows[key] += counts[code]
        spellings.setdefault(key, str(distinct[code]).strip().removesuffix(".0"))
    if not rows:
        raise InputError(f"{where} holds no ratings.")
    lookup = np.full(len(distinct) + 1, np.nan)
    words = [spellings[key] for key in rows if isinstance(key, str)]
    is_ordered = bool(getattr(ratings.dtype, "ordered", False))
    if ordinal is None:
        is_cut = threshold is not None or len(event) > 0
        ordinal = len(rows) > 2 and (is_ordered or not words) and not is_cut
    if ordinal:
        steps = [k for k in _keys_in_order(ratings) if k in rows] if is_ordered else list(rows)
        _require_scale(where, len(steps), [] if is_ordered else words)
        lookup[list(keys)] = [steps.index(key) for key in keys.values()]
        scale = range(1, len(steps) + 1) if words else steps
        places = pd.Series(lookup[codes], index=ratings.index, name=ratings.name)
        return Coding(places, [], [], tuple(map(float, scale)))
    if threshold is not None:
        if words:
            raise InputError(
                f'{where} holds {listing(words)}, which "threshold" cannot compare. Correct '
                'those cells, or list them in "unrated".'
            )
        chosen = {key for key in rows if float(key) >= threshold}
    else:
        chosen = _keys(event) & rows.keys() if len(event) else _usual_event(rows, spellings, where)
    if len(chosen) in (0, len(rows)):
        raise InputError(
            f"{where} has one class only: {'all' if chosen else 'none'} of its {rows.total():,} "
            f"ratings ({listing(spellings.values())}) count as the event. "
            "A model needs ratings of both kinds."
        )
    lookup[list(keys)] = [key in chosen for key in keys.values()]
    return Coding(
        pd.Series(lookup[codes], index=ratings.index, name=ratings.name),
        [text for key, text in spellings.items() if key in chosen],
        [text for key, text in spellings.items() if key not in chosen],
    )


def folded(value: object) -> str:
    """The value less what does not change its meaning: case, width and a closing full stop."""
    return unicodedata.normalize("NFKC", str(value)).strip().casefold().removesuffix(".")


def is_denial(value: object) -> bool:
    """Whether the value is a way of writing no."""
    return _key(value) in _NO


def _require_scale(where: str, steps: int, words: list[str]) -> None:
    if words:
        raise InputError(
            f"{where} holds {listing(words)}, whose order is unknown. Write the ratings as "
            "numbers, or as an ordered Categorical."
        )
    if not 2 <= steps <= MOST_STEPS:
        raise InputError(
            f"{where} has {steps:,} different ratings, and a scale may have from 2 to "
            f'{MOST_STEPS}. Round them, or set "threshold" to the least that counts as the event.'
        )


def _keys_in_order(ratings: pd.Series) -> list[Key]:
    return list(dict.fromkeys(map(_key, ratings.cat.categories)))


def _usual_event(rows: Counter[Key], spellings: dict[Key, str], where: str) -> set[Key]:
    if rows.keys() <= _YES | _NO:
        return rows.keys() & _YES
    is_numeric = not any(isinstance(key, str) for key in rows)
    if len(rows) > 2:
        remedy = (
            '"threshold" to the least rating that counts as the event'
            if is_numeric
            else '"event" to the values that count as the event'
        )
        raise InputError(
            f"{where} has {len(rows):,} different ratings ({listing(spellings.values())}), not "
            f'two. Set {remedy}. List any value that means no rating in "unrated".'
        )
    return {max(rows, key=float) if is_numeric else min(rows, key=rows.__getitem__)}


def _key(value: object) -> Key:
    """What makes two ratings the same: their number, or else their letters."""
    text = folded(value).replace("−", "-")
    return float(text) if re.fullmatch(r"[-+]?\d+(\.\d*)?", text) else text


def _keys(values: Sequence[object]) -> set[Key]:
    return set(map(_key, [values] if isinstance(values, str) else values))
