"""The one place where an argument is checked. Each check returns the value, ready to use."""

import datetime
import math
from collections.abc import Collection
from functools import cache
from numbers import Integral, Real
from typing import Any
from zoneinfo import available_timezones

from citybook.common.errors import InputError, nearest

_timezones = cache(available_timezones)


def check_number(
    name: str,
    value: Any,
    *,
    least: float | None = None,
    most: float | None = None,
    above: float | None = None,
    below: float | None = None,
) -> float:
    """A finite number within the limits. It may equal `least` and `most`, but not the others."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise refusal(name, value, "It should be a number.")
    number = float(value)
    limits = [
        ("at least", least, number.__ge__),
        ("above", above, number.__gt__),
        ("at most", most, number.__le__),
        ("below", below, number.__lt__),
    ]
    if not all(limit is None or holds(float(limit)) for _, limit, holds in limits):
        words = (f"{word} {limit:,.12g}" for word, limit, _ in limits if limit is not None)
        raise refusal(name, value, f"It should be {' and '.join(words)}.")
    return number


def check_integer(
    name: str, value: Any, *, least: int | None = None, most: int | None = None
) -> int:
    """A whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise refusal(name, value, "It should be a whole number.")
    check_number(name, value, least=least, most=most)
    return int(value)


def check_seed(seed: Any) -> int:
    """A seed for NumPy's generator."""
    return check_integer("seed", seed, least=0)


def check_choice[Choice](name: str, value: Choice, choices: Collection[Any]) -> Choice:
    """One of the choices."""
    if value not in list(choices):
        raise refusal(name, value, nearest(str(value), choices))
    return value


def check_date(name: str, value: Any) -> datetime.datetime:
    """A local date or time, given as one or as ISO text."""
    try:
        moment = datetime.datetime.fromisoformat(str(value).strip())
    except ValueError:
        advice = "It should be a date written as 2019-01-31 or 2019-01-31 06:00."
        raise refusal(name, value, advice) from None
    if moment.tzinfo:
        raise refusal(name, value, "It should be a local time, with no offset.")
    return moment


def check_timezone(name: str, value: Any) -> str:
    """The name of an IANA time zone."""
    if (zone := str(value).strip()) not in _timezones():
        raise refusal(name, value, f"It is not a time zone. {nearest(zone, sorted(_timezones()))}")
    return zone


def refusal(name: str, value: Any, advice: str) -> InputError:
    """The error for a value that no check here covers."""
    return InputError(f'Parameter "{name}" cannot be "{value}". {advice}')
