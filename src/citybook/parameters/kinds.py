"""The types that a parameter can have, and how a typed or stored value becomes one."""

import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any
from zoneinfo import available_timezones

from pydantic import Field, TypeAdapter, ValidationError

from citybook.common.errors import BuildError, nearest

FILE_KINDS = ("data", "file", "files")
LIST_KINDS = ("columns", "texts", "numbers", "point")


@dataclass(frozen=True)
class Kind:
    """An annotation such as `column`, `integer[1, 22]` or `choice[zero, unobserved]`."""

    name: str
    arguments: tuple[str, ...] = ()

    @classmethod
    def parse(cls, annotation: str) -> "Kind":
        match = re.fullmatch(r"(\w+)(?:\[(.*)\])?", annotation)
        if not match or match[1] not in _CONVERTERS:
            raise BuildError(
                f'"{annotation}" is not a parameter type. {nearest(annotation, _CONVERTERS)}'
            )
        return cls(match[1], tuple(_items(match[2] or "")))

    def convert(self, value: Any) -> Any:
        """The value as plain JSON data. A `ValueError` says what is wrong with it."""
        try:
            return _CONVERTERS[self.name](value, *self.arguments)
        except ValidationError as error:
            problem = error.errors()[0]["msg"].replace("Input", "It").split(", unable")[0]
            raise ValueError(f"{problem}.") from None

    def __str__(self) -> str:
        if self.name == "choice":
            return " or ".join(self.arguments)
        if len(self.arguments) == 2:
            return f"{self.name}, {self.arguments[0]} to {self.arguments[1]}"
        return f"{self.name}, {self.arguments[0]} or more" if self.arguments else self.name


def _text(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        raise ValueError("It should be a single value.")
    return str(value).strip()


def _items(value: Any) -> list[str]:
    items = value if isinstance(value, list | tuple) else _text(value).split(",")
    return [text for item in items if (text := _text(item))]


def _bounded(kind: type) -> Callable[..., Any]:
    def convert(value: Any, least: str | None = None, most: str | None = None) -> Any:
        limits = Field(ge=least and kind(least), le=most and kind(most), allow_inf_nan=False)
        bounded: Any = Annotated[kind, limits]
        return TypeAdapter(bounded).validate_python(_text(value))

    return convert


def _choice(value: Any, *choices: str) -> str:
    if _text(value).lower() not in choices:
        raise ValueError(nearest(_text(value), choices))
    return _text(value).lower()


def _point(value: Any) -> list[float]:
    items = _items(value)
    if len(items) != 2:
        raise ValueError("It should be lon,lat in degrees, such as -73.99,40.75.")
    lon, lat = (_bounded(float)(item) for item in items)
    if abs(lon) > 180 or abs(lat) > 90:
        raise ValueError("It should be lon,lat in degrees, longitude first.")
    return [lon, lat]


def _date(value: Any) -> str:
    try:
        moment = datetime.datetime.fromisoformat(_text(value))
    except ValueError:
        raise ValueError("It should be a date written as 2019-01-31 or 2019-01-31 06:00.") from None
    if moment.tzinfo:
        raise ValueError("It should be a local time, with no offset.")
    return moment.isoformat(sep=" ").removesuffix(" 00:00:00")


def _timezone(value: Any) -> str:
    if _text(value) not in (zones := available_timezones()):
        raise ValueError(f"It is not a time zone. {nearest(_text(value), sorted(zones))}")
    return _text(value)


def _encoding(value: Any) -> str:
    try:
        "a".encode(_text(value))
    except LookupError:
        raise ValueError("It should be an encoding such as utf-8, cp1252 or utf-16.") from None
    return _text(value)


def _paths(value: Any) -> str | list[str]:
    return _items(value) if isinstance(value, list | tuple) else _text(value)


_CONVERTERS: dict[str, Callable[..., Any]] = {
    "text": _text,
    "texts": _items,
    "column": _text,
    "columns": _items,
    "integer": _bounded(int),
    "number": _bounded(float),
    "numbers": lambda value, *limits: [_bounded(float)(item, *limits) for item in _items(value)],
    "boolean": lambda value: TypeAdapter(bool).validate_python(_text(value)),
    "choice": _choice,
    "point": _point,
    "date": _date,
    "timezone": _timezone,
    "encoding": _encoding,
    "data": _paths,
    "file": _paths,
    "files": _items,
}
