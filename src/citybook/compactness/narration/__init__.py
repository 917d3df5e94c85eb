"""The compactness chapter's sentences, tables and figures. Each function takes the report first.

`given` is what `read_places` returned, and `places` is what its `measure` gave. A function that
does not apply to the data says nothing.
"""

from citybook.compactness.narration.checking import checks
from citybook.compactness.narration.comparisons import people, plans
from citybook.compactness.narration.identities import (
    density,
    identity,
    prediction,
    shares,
    shortfall,
    split,
)
from citybook.compactness.narration.rankings import answer, centres, data, ranking
from citybook.compactness.narration.scoring import detail, scores
from citybook.compactness.narration.teaching import (
    agreement,
    circle,
    curvature,
    fits,
    shadows,
    simplification,
    staircase,
    yardsticks,
)

__all__ = [
    "agreement",
    "answer",
    "centres",
    "checks",
    "circle",
    "curvature",
    "data",
    "density",
    "detail",
    "fits",
    "identity",
    "people",
    "plans",
    "prediction",
    "ranking",
    "scores",
    "shadows",
    "shares",
    "shortfall",
    "simplification",
    "split",
    "staircase",
    "yardsticks",
]
