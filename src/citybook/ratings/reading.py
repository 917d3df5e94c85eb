"""Read a user's ratings into a frame whose column names are ours, and so are safe in a formula."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from citybook.common.errors import InputError, listing
from citybook.inputs.columns import assignments, matching, position
from citybook.inputs.conventions import find_time, split_columns
from citybook.inputs.fields import Answer, Category, Field, Id, Number, Text, Time
from citybook.inputs.sources import Dialect, Source
from citybook.inputs.tables import Table
from citybook.ratings.coding import Coding, code_ratings, folded
from citybook.ratings.routes import attributes, read_routes

_RATING_NAMES = ("rating", "stars", "score", "outcome")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)?", re.IGNORECASE)


@dataclass(frozen=True)
class RatingColumns:
    """Which columns to read and how, as the chapter's parameters of the same names say.

    >>> RatingColumns(rating="stars", rater="rider", item="driver").item
    'driver'
    """

    rating: str | None = None
    rater: str | None = None
    item: str | None = None
    name: str | None = None
    length: str | None = None
    layer: str | None = None
    predictors: Sequence[str] = ()
    time: str | None = None
    missingness: Sequence[str] = ()
    categorical: Sequence[str] = ()
    event: Sequence[str] = ()
    threshold: float | None = None
    unrated: Sequence[str] = ()
    key: Sequence[str] = ()
    labels: Sequence[str] = ()
    timezone: str | None = None
    show_raters: bool = False

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, Any]) -> RatingColumns:
        """The columns that a chapter's parameters name."""
        return cls(**{field.name: parameters[field.name] for field in fields(cls)})


@dataclass(frozen=True)
class Ratings:
    """`table` has `y`, the predictors `x1`, `x2`, …, and any `rater`, `item`, `hour` or `weekend`.

    `names` gives the user's name for each of those, and `labels` the name to show. Raters are
    numbered from 1 as they first appear, and `rater_ids` is empty unless `show_raters` was set.
    `missingness` lists the columns that may explain why a rating is missing. `items` has each
    item's `name` by id and, for streets, its geometry. `routes` is as `fit_ratings` takes it.
    """

    table: pd.DataFrame
    coding: Coding
    names: dict[str, str]
    labels: dict[str, str]
    missingness: list[str]
    rater_ids: dict[int, str]
    items: pd.DataFrame | None
    routes: pd.DataFrame | None
    excluded: dict[str, int]
    adjusted: dict[str, int]
    time_example: str


def read_ratings(
    source: Source,
    columns: RatingColumns,
    *,
    eligible: Source | None = None,
    routes: Source | None = None,
    streets: Source | None = None,
    dialect: Dialect | None = None,
) -> Ratings:
    """Read every row that could have been rated, from `source` alone or with `eligible`.

    `routes` is a table of each row's segments, or a layer of the rows' lines, which are then laid
    on the `streets`. The lines may also be in `source` itself.

    >>> rides = pd.DataFrame({"stars": [5, None, 2, 4], "email": ["b@x", "a@x", "b@x", "c@x"]})
    >>> read_ratings(rides, RatingColumns(rater="email")).table.to_dict("list")
    {'y': [5.0, nan, 2.0, 4.0], 'rater': [1.0, 2.0, 1.0, 3.0]}
    """
    given = Table(source, dialect=dialect) if streets is None else attributes(source, dialect)
    everything = given if eligible is None else Table(eligible, dialect=dialect)
    has_routes = routes is not None or streets is not None
    names = _names(given, everything, replace(columns, item=None) if has_routes else columns)
    coding = _coding(given, names["y"], columns)
    excluded, adjusted, rows = given.excluded | everything.excluded, {}, None
    if eligible is not None:
        rows = _match(given, everything, columns.key, names["y"])
        adjusted["unrated rows added from the table of eligible rows"] = int((rows < 0).sum())

    categorical = _among(names, "categorical", columns.categorical)
    frames = [_aligned(coding.values.rename("y"), rows)]
    time_example = None
    for table in dict.fromkeys([everything, given]):
        wanted = {
            ours: _field(table, ours, name, ours in categorical, columns.timezone)
            for ours, name in names.items()
            if ours != "y" and _holds(everything, name) == (table is everything)
        }
        if wanted:
            frame = table.select(wanted)
            frames.append(frame if table is everything else _aligned(frame, rows))
        if isinstance(time := wanted.get("hour"), Time):
            time_example = table.time_example(time)
    frame = pd.concat(frames, axis=1)
    for ours in frame.filter(regex="^x").select_dtypes(exclude="number"):
        tidy = _one_spelling(frame[ours])
        changed = int((tidy != frame[ours])[tidy.notna()].sum())
        adjusted |= (
            {f"values of “{names[ours]}” given their usual spelling": changed} if changed else {}
        )
        frame[ours] = tidy
    if "hour" in frame:
        frame = frame.assign(**_time_of_day(frame["hour"], names["hour"]))
    rater_ids, items, paths = {}, None, None
    if "rater" in frame:
        numbers, ids = pd.factorize(frame["rater"])
        frame["rater"] = np.where(numbers < 0, np.nan, numbers + 1)
        rater_ids = dict(enumerate(ids, 1)) if columns.show_raters else {}
    if "item" in frame:
        called = frame.pop("name") if "name" in frame else frame["item"]
        items = called.groupby(frame["item"]).first().to_frame("name")
        frame["item"] = frame["item"].astype("category")
    if has_routes:
        if routes is None and eligible is not None:
            raise InputError('With "eligible", give the rides\' lines as "routes".')
        lines = source if routes is None else routes
        paths, items, counts = read_routes(
            lines, streets, None if routes is None else everything, columns, dialect
        )
        excluded |= counts
    return Ratings(
        table=frame,
        coding=coding,
        names=names,
        labels=_labels(names, columns.labels),
        missingness=_among(names, "missingness", columns.missingness) or list(names),
        rater_ids=rater_ids,
        items=items,
        routes=paths,
        excluded=excluded,
        adjusted=adjusted,
        time_example=str(time_example or ""),
    )


def read_truth(
    source: Source, ratings: Ratings, columns: RatingColumns, dialect: Dialect
) -> pd.Series:
    """The ratings of rows that were chosen at random, coded as the others are."""
    if columns.threshold is None:
        columns = RatingColumns(event=ratings.coding.event_values, unrated=columns.unrated)
    ordinal = ratings.coding.is_ordinal
    table = Table(source, dialect=dialect)
    return _coding(table, ratings.names["y"], columns, ordinal).values.dropna()


def _names(given: Table, everything: Table, columns: RatingColumns) -> dict[str, str]:
    candidates = [name for name in _RATING_NAMES if given.has(name)]
    if columns.rating is None and len(candidates) != 1:
        raise InputError(
            f'Set the parameter "rating" to the column of {given.name} that holds the ratings. '
            f"Choose from {listing(given.columns, most=30)}."
        )
    names = {"y": _spelt(columns.rating or candidates[0], given)}
    predictors = dict.fromkeys(_spelt(name, given, everything) for name in columns.predictors)
    names |= {f"x{number}": name for number, name in enumerate(predictors, 1)}
    roles = {"rater": columns.rater, "item": columns.item, "hour": columns.time}
    if columns.item is not None:
        usual = f"{re.sub('(?i)[ _]id$', '', columns.item)} name"
        roles["name"] = columns.name or everything.guess(usual) or given.guess(usual)
    for ours, name in roles.items():
        if (
            ours == "hour"
            and name
            and "," in name
            and not (given.has(name) or everything.has(name))
        ):
            names[ours] = name  # a column of dates, and one of hours
        elif name:
            names[ours] = _spelt(name, given, everything)
    for ours, role in (("y", "rating"), ("rater", "rater")):
        if list(names.values()).count(names.get(ours, "")) > 1:
            raise InputError(f'"{names[ours]}" is the {role}, so it cannot have another part too.')
    return names


def _spelt(name: str, *tables: Table) -> str:
    """The column's name as its file spells it."""
    table = next((table for table in tables if table.has(name)), tables[-1])
    return table.columns[position(name, table.columns, table.name)]


def _holds(table: Table, name: str) -> bool:
    return all(map(table.has, split_columns(table, name)))


def _among(names: dict[str, str], parameter: str, chosen: Sequence[str]) -> list[str]:
    """Our names for columns that must already be among the predictors, or be the time."""
    known = [ours for ours in names if ours.startswith(("x", "hour"))]
    found = [matching(name, [names[ours] for ours in known]) for name in chosen]
    if lost := [name for name, places in zip(chosen, found, strict=True) if not places]:
        raise InputError(f'"{parameter}" names {listing(lost)}, but "predictors" does not.')
    return [known[places[0]] for places in found]


def _coding(
    table: Table, column: str, columns: RatingColumns, ordinal: bool | None = None
) -> Coding:
    ratings = table.select(y=Answer(column))["y"]
    has_commas = any("," in text for text in ratings.dropna().unique()) and not columns.event
    is_number = columns.threshold is not None or (has_commas and table.is_numeric(column))
    if is_number and all(re.fullmatch(r"-?[\d.]+", value) for value in columns.unrated):
        ratings = table.select(y=Number(column))["y"]
    choices = {name: getattr(columns, name) for name in ("event", "threshold", "unrated")}
    coding = code_ratings(ratings.rename(column), **choices, ordinal=ordinal)
    # A code such as 9 or 99 for "did not answer" would pass for a very good rating.
    steps = np.diff(coding.scale)
    for end in (0, -1) if len(steps) > 2 else ():
        is_far = steps[end] >= max(steps.sum() - steps[end], 4 * steps.min())
        if is_far and coding.scale[end] not in (0, 10):
            raise InputError(
                f'Column "{column}" holds {coding.scale[end]:g}, far from its other ratings. If it '
                'means no rating, list it in "unrated". Otherwise correct it, or set "threshold".'
            )
    return coding


def _field(table: Table, ours: str, name: str, is_category: bool, timezone: str | None) -> Field:
    if ours in ("rater", "item", "name"):
        return Text(name) if ours == "name" else Id(name)
    if ours != "hour":
        return Number(name) if table.is_numeric(name) and not is_category else Category(name)
    if table.has(name):
        if any(map(_CLOCK.fullmatch, table.examples(name)[:1])):
            return Answer(name)
        if table.is_numeric(name) and not table.is_dated(name):
            return Number(name, minimum=0, maximum=24)
    return cast(Time, find_time(table, name, timezone))


def _one_spelling(levels: pd.Series) -> pd.Series:
    """Wet, wet and WET are one level, under the commonest of its spellings."""
    usual: dict[str, str] = {}
    spellings = levels.value_counts().index
    return levels.replace(
        {
            text: usual[folded(text)]
            for text in spellings
            if usual.setdefault(folded(text), text) != text
        }
    )


def _time_of_day(times: pd.Series, column: str) -> dict[str, pd.Series]:
    """The hour, from a number of hours, a clock time or a date and time, which adds the weekend."""
    if times.dtype.kind == "f":
        return {"hour": times}
    days = {}
    if times.dtype.kind == "M":
        days["weekend"] = times.dt.day_of_week >= 5
    else:
        clocks = times.dropna().drop_duplicates()
        read = pd.to_datetime(clocks, format="mixed", errors="coerce")
        if len(bad := clocks[read.isna() | ~clocks.str.fullmatch(_CLOCK)]):
            raise InputError(f'Column "{column}" holds {listing(bad)}. Write times as 17:45.')
        times = times.map(read.set_axis(clocks))
    return {"hour": times.dt.hour + times.dt.minute / 60, **days}


def _match(given: Table, everything: Table, key: Sequence[str], rating: str) -> pd.Series:
    """For each eligible row, the position of its rating, or -1."""
    shared = list(key) or [c for c in given.columns if everything.has(c) and c != rating]
    if not shared:
        raise InputError(
            f"{given.name} and {everything.name} share no column, so their rows cannot be matched."
        )
    ids = {f"k{number}": Id(name) for number, name in enumerate(shared)}
    rated, eligible = given.select(ids), everything.select(ids)
    unique = [] if key else [name for name in ids if eligible[name].is_unique][:1]
    on = unique or list(ids)
    for frame in (rated, eligible):
        frame["turn"] = frame.groupby(on, dropna=False).cumcount()
    found = eligible.merge(rated.reset_index(names="row"), how="left", on=[*on, "turn"])["row"]
    if len(lost := rated.drop(index=found.dropna().astype(int))):
        # The row is named by its place, since what it is matched on may identify a rater.
        raise InputError(
            f"{everything.name} has no row for {len(lost):,} of the rows of {given.name}, matching "
            f"on {listing(ids[name].column for name in on)} (first: data row "
            f"{lost.index[0] + 1:,}). It should list "
            'every row that could have been rated. Set "key" to the columns that identify a row.'
        )
    return found.fillna(-1).astype(int)


def _aligned(values: Any, rows: pd.Series | None) -> Any:
    return values if rows is None else values.reindex(rows).reset_index(drop=True)


def _labels(names: dict[str, str], labels: Sequence[str]) -> dict[str, str]:
    shown = dict(names)
    for column, label in assignments(labels, "labels").items():
        shown |= {ours: label for ours, name in names.items() if matching(column, [name])}
    return shown
