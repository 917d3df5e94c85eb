"""Tables for people, and the same tables for spreadsheets and GIS."""

import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from citybook.common.markup import pipe_table
from citybook.report.text import MISSING, decimals_for, number, percent, to_markdown, to_plain

_FORMULA = re.compile(r"(?![-+]?[\d.]+$)\s*[=+\-@]")


@dataclass(frozen=True)
class Column:
    """How to show a column. By default its numbers share the decimals that a typical one needs."""

    heading: str
    decimals: int | None = None
    _: KW_ONLY
    percent: bool = False
    signed: bool = False
    right: bool = False  # numbers always align right; this does the same for text
    format: Callable[[Any], str] | None = None

    def cells(self, values: pd.Series) -> list[str]:
        """Each value as text."""
        show = self.format or self._formatter(values)
        return [MISSING if pd.isna(value) else show(value) for value in values]

    def _formatter(self, values: pd.Series) -> Callable[[Any], str]:
        if pd.api.types.is_bool_dtype(values):
            return lambda value: "yes" if value else "no"
        if not pd.api.types.is_numeric_dtype(values):
            return str
        if self.percent:
            return lambda value: percent(value, self.decimals or 0, signed=self.signed)
        sizes = values.dropna().abs().loc[lambda size: (size > 0) & (size < float("inf"))]
        needed = 0 if (sizes % 1 == 0).all() else min(decimals_for(sizes.median()), 8)
        decimals = needed if self.decimals is None else self.decimals
        return lambda value: number(value, decimals, signed=self.signed)


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """A named index is data, so it becomes columns. An unnamed one is dropped."""
    names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(names) if names else frame).reset_index(drop=True)


def markdown_table(frame: pd.DataFrame, columns: Mapping[str, Column | str]) -> str:
    """A pipe table of the chosen columns, with numbers aligned right."""
    styles = {name: Column(c) if isinstance(c, str) else c for name, c in columns.items()}
    cells = [map(to_markdown, column.cells(frame[name])) for name, column in styles.items()]
    headings = [to_markdown(column.heading) for column in styles.values()]
    right = [frame[name].dtype.kind in "iuf" or column.right for name, column in styles.items()]
    return pipe_table(headings, list(zip(*cells, strict=True)), right)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write full precision. Text that a spreadsheet would run as a formula gets an apostrophe."""
    safe = with_index(frame).rename(columns=_inert)
    for name in safe.select_dtypes(["object", "str", "category"]):
        safe[name] = safe[name].astype("category").map(_inert, na_action="ignore")
    path.parent.mkdir(parents=True, exist_ok=True)
    safe.to_csv(path, index=False, lineterminator="\n", encoding="utf-8")


def _inert(value: object) -> str:
    text = to_plain(value)
    return f"'{text}" if _FORMULA.match(text) else text


def write_layer(frame: pd.DataFrame, path: Path) -> None:
    """Write a GeoPackage whose bytes do not depend on the time of writing."""
    import pyogrio

    path.parent.mkdir(parents=True, exist_ok=True)
    pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": "2000-01-01T00:00:00.000Z"})
    # GDAL would take a user's column named "fid" or "geom" for its own.
    names = {"FID": "gpkg_fid", "GEOMETRY_NAME": "geometry"}
    layer = with_index(frame)
    # A GeoPackage cannot hold two fields whose names differ only in case.
    folded = layer.columns.to_series().astype(str).str.casefold()
    repeats = folded.groupby(folded.to_numpy()).cumcount()
    layer = layer.rename(columns={name: f"{name} ({n + 1})" for name, n in repeats.items() if n})
    pyogrio.write_dataframe(layer, path, layer=path.stem, layer_options=names)
