"""Short names for the arrays that the models pass around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[Any]  # of float64, which NumPy's own annotations often widen
type Integers = NDArray[np.signedinteger[Any]]
