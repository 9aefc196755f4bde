"""Names for the arrays that pass between packages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Image = NDArray[Any]  # uint8, H×W×3, in OpenCV's B, G, R order
Mask = NDArray[np.bool_]
Floats = NDArray[np.float32]
