"""What the printed and the interactive maps share: the frame, the cells to draw, and the labels."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import ListedColormap

from citybook.common.arrays import Floats
from citybook.report import style
from citybook.similarity import quadkeys as grid
from citybook.similarity.cells import Cells
from citybook.similarity.scaling import quantiles

SHADES = ListedColormap(colormaps[style.SEQUENTIAL](np.linspace(0.12, 1, 256)))
LANDMARK_GREY = "#555A61"
_LANDMARKS = 5


def top_of_scale(skill: pd.DataFrame) -> float:
    return float(np.ceil(10 * skill.max().max()) / 10)


def plane(rows: pd.DataFrame, region: Cells) -> Floats:
    """Positions on the Mercator map, whose side is 1, unbroken at the 180th meridian."""
    x, y = grid.map_position(rows["lon"], rows["lat"].clip(-85, 85).to_numpy(), 0)
    middle = (region.about["lon"].iloc[0] + 180) / 360
    return np.column_stack([(x - middle + 0.5) % 1 + middle - 0.5, y])


def outermost(rows: pd.DataFrame, region: Cells) -> pd.DataFrame:
    """The rows furthest west, east, north and south."""
    at = plane(rows, region)
    return rows.iloc[np.unique([at.argmin(axis=0), at.argmax(axis=0)])]


def frame_rows(target: Cells, skill: pd.DataFrame, listed: pd.Series) -> pd.DataFrame:
    """Rows that frame the listed twins, and all but the most outlying places of positive skill."""
    positive = (skill > 0).any(axis=1)
    rows, weights = target.about[positive], target.weights[positive].to_numpy()
    inner = np.ones(len(rows), bool)
    for side in plane(rows, target).T:
        low, high = quantiles(side, weights, [0.02, 0.98])
        inner &= (low <= side) & (side <= high)
    return outermost(rows[inner | rows.index.isin(listed)], target)


def landmarks(target: Cells, frame: pd.DataFrame, listed: pd.Series) -> pd.DataFrame:
    """A few named places within the frame, far from the twins and from each other."""
    if not (target.source.name_column and target.source.has_polygons):
        return target.about.iloc[:0]
    named = target.about.loc[target.typical.index[:: len(target.typical) // 500 + 1]]
    at, corners = plane(named, target), plane(frame, target)
    low, size = corners.min(axis=0), np.ptp(corners, axis=0)
    inside = (np.abs(at - low - size / 2) < 0.42 * size).all(axis=1)
    taken, chosen = plane(target.about.loc[listed.head(200)], target), []
    for _ in range(_LANDMARKS):
        room = np.linalg.norm(at[:, None] - taken, axis=2).min(axis=1) * inside
        if room.max() <= 0.24 * size.max():
            break
        chosen.append(room.argmax())
        taken = np.vstack([taken, at[chosen[-1]]])
    return named.iloc[chosen]


def number_offsets(spots: Floats, size: float) -> Floats:
    """Where to put each spot's number: as near as it can be without touching a spot or a number."""
    angles = np.radians([0, 180, 90, 270, 45, 135, 315, 225, 20, 160, 340, 200])
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    options = size * np.concatenate([reach * ring for reach in (1.25, 2, 2.8, 3.6)])
    taken, offsets = spots, []
    for spot in spots:
        room = np.linalg.norm((spot + options)[:, None] - taken, axis=2).min(axis=1)
        offsets.append(options[np.minimum(room, 1.2 * size).argmax()])
        taken = np.vstack([taken, spot + offsets[-1]])
    return np.array(offsets)


def coarsened(region: Cells, values: pd.Series, how: str, most: int) -> pd.DataFrame:
    """Cells merged into their parents until few enough are left to draw.

    Each has a `column`, `row`, `zoom` and `value`, and the `place` of its highest value.
    """
    cells = region.about[["column", "row", "place"]].reindex(values.index).assign(value=values)
    codes = grid.interleave(cells["column"].to_numpy(), cells["row"].to_numpy())
    parents, up = pd.unique(codes), 0
    while len(parents) > most:
        parents, up = pd.unique(parents >> 2), up + 1
    if up:
        cells = cells.assign(parent=codes >> 2 * up)
        cells = cells.sort_values("value", ascending=False, kind="stable")
        cells["value"] = cells.groupby("parent")["value"].transform(how)
        cells = cells.drop_duplicates("parent")
        cells[["column", "row"]] //= 2**up
    return cells.assign(zoom=(region.zoom or 0) - up)
