"""Names for the kinds of array that pass between modules."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

# OpenCV's annotations do not carry a dtype, so these names say what the checker cannot.
Floats: TypeAlias = NDArray[Any]  # float32, unless a docstring says otherwise
Counts: TypeAlias = NDArray[Any]  # uint16 sensor counts
Mask: TypeAlias = NDArray[Any]  # bool, rows x columns
Picture: TypeAlias = NDArray[Any]  # uint8 sRGB, rows x columns x 3
