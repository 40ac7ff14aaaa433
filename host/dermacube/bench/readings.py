"""What has been measured of a unit, by name."""

import math
from collections.abc import Mapping

from msgspec import Struct


class Readings(Struct):
    """What could not be measured is absent."""

    unit: dict[str, float] = {}
    bands: dict[str, dict[int, float]] = {}

    def note(self, band_nm: int | None = None, /, **values: float | None) -> None:
        for name, value in values.items():
            if value is not None and math.isfinite(value):
                if band_nm is None:
                    self.unit[name] = round(float(value), 4)
                else:
                    self.bands.setdefault(name, {})[band_nm] = round(float(value), 4)

    def of(self, name: str) -> Mapping[int | None, float]:
        """By band; a reading of the whole unit is under None."""
        found = [(None, self.unit[name])] if name in self.unit else self.bands.get(name, {}).items()
        return dict(found)
