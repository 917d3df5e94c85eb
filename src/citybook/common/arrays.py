"""Short names for the arrays that the models pass around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # of float64, which NumPy's own annotations often widen
Integers = NDArray[np.signedinteger[Any]]
