"""The sort that the compiled loops share. It is quickest on keys that are nearly in order."""

import numpy as np

from citybook.common.arrays import Floats, Integers
from citybook.common.compiled import compiled

# Radians. No grid or round bearing has this angle, so no edge lies square to it.
ODD_ANGLE = 0.0123456789
_SMALL_BUCKET = 24


def workspace(size: int | np.integer) -> tuple[Floats, Integers]:
    """Room to sort up to `size` keys: the first row of each array is the caller's to fill."""
    return np.empty((4, 2 * size)), np.empty((4, 2 * size), np.int32)


@compiled(error_model="numpy")
def sort(reals: Floats, whole: Integers, size: int, jumbled: bool) -> None:
    """Sort the first `size` keys in `reals[0]`, and carry the labels in `whole[0]` with them.

    Insertion does the work. Keys that are `jumbled` are first dealt into equal buckets, and
    crowded buckets are dealt again.
    """
    keys, labels, spare_keys, spare_labels = reals[0], whole[0], reals[1], whole[1]
    ends, pending = whole[2], whole[3]
    pending[0], pending[1], top = 0, size, 2 * jumbled
    while top:
        top -= 2
        first, last = pending[top], pending[top + 1]
        low = high = keys[first]
        for i in range(first, last):
            low, high = min(low, keys[i]), max(high, keys[i])
            spare_keys[i], spare_labels[i], ends[i] = keys[i], labels[i], 0
        if not high - low > 1e-200:
            continue
        scale = (last - first - 0.5) / (high - low)
        for i in range(first, last):
            ends[first + int((keys[i] - low) * scale)] += 1
        filled = first
        for bucket in range(first, last):
            if ends[bucket] > _SMALL_BUCKET:
                pending[top], pending[top + 1], top = filled, filled + ends[bucket], top + 2
            filled, ends[bucket] = filled + ends[bucket], filled
        for i in range(first, last):
            bucket = first + int((spare_keys[i] - low) * scale)
            keys[ends[bucket]], labels[ends[bucket]] = spare_keys[i], spare_labels[i]
            ends[bucket] += 1
    # Most disorder is between neighbours, and one pass with no branch to mispredict mends that.
    key, label = keys[0], labels[0]
    for i in range(1, size):
        other, mark = keys[i], labels[i]
        swap = -np.int32(other < key) & (label ^ mark)
        keys[i - 1], labels[i - 1] = min(key, other), label ^ swap
        key, label = max(key, other), mark ^ swap
    keys[size - 1], labels[size - 1] = key, label
    for i in range(1, size):
        key, label, j = keys[i], labels[i], i
        if keys[i - 1] > key:
            while j > 0 and keys[j - 1] > key:
                keys[j], labels[j] = keys[j - 1], labels[j - 1]
                j -= 1
            keys[j], labels[j] = key, label
