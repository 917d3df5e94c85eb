"""The compactness chapter's sentences, tables and figures. Each function takes the report first.

`given` is what `read_places` returned, and `places` is what its `measure` gave. A function that
does not apply to the data says nothing.
"""

from citybook.compactness.narration.checking import checks
from citybook.compactness.narration.identities import (
    density,
    identity,
    prediction,
    shares,
    shortfall,
    split,
)
from citybook.compactness.narration.rankings import centres, data, detail, ranking, size
from citybook.compactness.narration.teaching import circle, curvature, fits, shadows, simplification

__all__ = [
    "centres",
    "checks",
    "circle",
    "curvature",
    "data",
    "density",
    "detail",
    "fits",
    "identity",
    "prediction",
    "ranking",
    "shadows",
    "shares",
    "shortfall",
    "simplification",
    "size",
    "split",
]
