"""How long each clock hour was observed."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from citybook.common.arrays import Floats
from citybook.inputs.periods import THIN_SHARE, local_times

_MISSED_PICKUPS = 10


def clock_lengths(days: pd.DatetimeIndex, timezone: str | None) -> Floats:
    """Each clock hour's length, by day and hour: 0 if the clocks skip it, 2 if they repeat it."""
    if timezone is None:
        return np.ones((len(days), 24))
    # Every offset from UTC is a whole number of quarter hours, and less than a day.
    dates = days.to_numpy().astype("datetime64[D]")
    around = np.unique(dates[:, None] + np.arange(-1, 2))
    quarters = (around[:, None] + np.arange(96) * np.timedelta64(15, "m")).ravel()
    local = local_times(quarters, timezone)
    hours = (dates[:, None] + np.arange(24) * np.timedelta64(1, "h")).ravel()
    lengths = local.floor("h").value_counts().reindex(pd.DatetimeIndex(hours), fill_value=0) / 4
    return lengths.to_numpy().reshape(-1, 24)


def hours_in_record(days: pd.DatetimeIndex, pickups: Floats) -> NDArray[np.bool_]:
    """False for the hours before a record starts or after it stops, if that is not at midnight.

    `pickups` is by day and hour. At each end of the record and of its gaps, thin hours are cut if
    whole days, of the same day of the week if there are any, have 10 pickups or more in them.
    With no whole day to go by, empty hours are cut.
    """
    breaks = np.diff(days.to_numpy()) > np.timedelta64(1, "D")
    first, last = np.r_[True, breaks], np.r_[breaks, True]
    whole = ~first & ~last
    inside = np.ones(pickups.shape, dtype=bool)
    for edge, inwards in ((first, slice(None)), (last, slice(None, None, -1))):
        seen = pickups[edge][:, inwards].cumsum(axis=1)
        cut = seen == 0
        if whole.any():
            alike = (whole & (days.day_of_week == day) for day in days.day_of_week[edge])
            means = [pickups[same if same.any() else whole].mean(axis=0) for same in alike]
            usual = np.array(means)[:, inwards].cumsum(axis=1)
            thin = (seen < THIN_SHARE * usual) & (usual >= _MISSED_PICKUPS)
            cut = np.logical_or.accumulate(thin[:, ::-1], axis=1)[:, ::-1]
        inside[edge] &= ~cut[:, inwards]
    return inside
