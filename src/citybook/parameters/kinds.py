"""The types that a parameter can have, and how a typed or stored value becomes one."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from citybook.common.errors import BuildError, nearest
from citybook.common.validation import (
    check_choice,
    check_date,
    check_integer,
    check_number,
    check_timezone,
    refusal,
)

_TRUE, _FALSE = ("true", "yes", "on", "1", "t", "y"), ("false", "no", "off", "0", "f", "n")
FILE_KINDS = ("data", "file", "files")
LIST_KINDS = ("columns", "texts", "numbers", "point")


@dataclass(frozen=True)
class Kind:
    """An annotation such as `column`, `integer[1, 22]` or `choice[zero, unobserved]`."""

    name: str
    arguments: tuple[str, ...] = ()

    @classmethod
    def parse(cls, annotation: str) -> Kind:
        match = re.fullmatch(r"(\w+)(?:\[(.*)\])?", annotation)
        if not match or match[1] not in _CONVERTERS:
            raise BuildError(
                f'"{annotation}" is not a parameter type. {nearest(annotation, _CONVERTERS)}'
            )
        return cls(match[1], tuple(_items(annotation, match[2] or "")))

    def convert(self, parameter: str, value: Any) -> Any:
        """The parameter's value as plain JSON data."""
        return _CONVERTERS[self.name](parameter, value, *self.arguments)

    def __str__(self) -> str:
        if self.name == "choice":
            return " or ".join(self.arguments)
        if len(self.arguments) == 2:
            return f"{self.name}, {self.arguments[0]} to {self.arguments[1]}"
        return f"{self.name}, {self.arguments[0]} or more" if self.arguments else self.name


def _text(name: str, value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        raise refusal(name, value, "It should be a single value.")
    return str(value).strip()


def _items(name: str, value: Any) -> list[str]:
    items = value if isinstance(value, list | tuple) else _text(name, value).split(",")
    return [text for item in items if (text := _text(name, item))]


def _numeric(check: Callable[..., Any]) -> Callable[..., Any]:
    def convert(name: str, value: Any, *limits: str) -> Any:
        number: Any = _text(name, value)
        with suppress(ValueError):
            is_whole = re.fullmatch(r"([-+]?[\d_]+)(\.0*)?", number)
            number = int(is_whole[1]) if is_whole else float(number)
        return check(name, number, **dict(zip(("least", "most"), map(float, limits), strict=False)))

    return convert


_number = _numeric(check_number)


def _numbers(name: str, value: Any, *limits: str) -> list[float]:
    return [_number(name, item, *limits) for item in _items(name, value)]


def _boolean(name: str, value: Any) -> bool:
    if (word := _text(name, value).lower()) not in _TRUE + _FALSE:
        raise refusal(name, value, "It should be true or false.")
    return word in _TRUE


def _point(name: str, value: Any) -> list[float]:
    if len(_items(name, value)) != 2:
        raise refusal(name, value, "It should be lon,lat in degrees, such as -73.99,40.75.")
    lon, lat = _numbers(name, value)
    if abs(lon) > 180 or abs(lat) > 90:
        raise refusal(name, value, "It should be lon,lat in degrees, longitude first.")
    return [lon, lat]


def _encoding(name: str, value: Any) -> str:
    try:
        "a".encode(encoding := _text(name, value))
    except LookupError:
        advice = "It should be an encoding such as utf-8, cp1252 or utf-16."
        raise refusal(name, value, advice) from None
    return encoding


def _paths(name: str, value: Any) -> str | list[str]:
    return _items(name, value) if isinstance(value, list | tuple) else _text(name, value)


_CONVERTERS: dict[str, Callable[..., Any]] = {
    "text": _text,
    "texts": _items,
    "column": _text,
    "columns": _items,
    "integer": _numeric(check_integer),
    "number": _number,
    "numbers": _numbers,
    "boolean": _boolean,
    "choice": lambda name, value, *words: check_choice(name, _text(name, value).lower(), words),
    "point": _point,
    "date": lambda name, value: str(check_date(name, value)).removesuffix(" 00:00:00"),
    "timezone": check_timezone,
    "encoding": _encoding,
    "data": _paths,
    "file": _paths,
    "files": _items,
}
