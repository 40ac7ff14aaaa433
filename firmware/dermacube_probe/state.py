"""What the probe keeps on its card: its key, the hosts it knows, calibrations and captures."""

import re
from functools import cached_property
from pathlib import Path

from dermacube_probe.errors import ProbeFaultError
from dermacube_probe.hosts import Hosts
from dermacube_probe.protocol import storage, wire
from dermacube_probe.spool import Spool


class State:
    def __init__(self, folder: Path, spool: str = "spool") -> None:
        self.folder, self.hosts, self._spool = folder, Hosts(folder / "hosts"), folder / spool
        self.public_key, self.secret_key = storage.own_keys(folder / "secret.key")
        self._calibrations = folder / "calibrations"

    @cached_property
    def spool(self) -> Spool:
        """Opening it clears away half-written captures, so only the daemon may."""
        return Spool(self._spool)

    @property
    def calibration_id(self) -> str | None:
        current = self._calibrations / "current"
        return current.read_text() if current.exists() else None

    def calibration(self, calibration_id: str) -> bytes:
        path = self._calibrations / calibration_id
        if not re.fullmatch("[0-9a-f]{16}", calibration_id) or not path.exists():
            message = "The probe does not hold that calibration. Run `dermacube calibrate`."
            raise ProbeFaultError("uncalibrated", message)
        return path.read_bytes()

    def keep_calibration(self, data: bytes) -> None:
        """The bytes are the host's business. Earlier calibrations stay."""
        calibration_id = wire.calibration_id(data)
        storage.write_durably(self._calibrations / calibration_id, data)
        storage.write_durably(self._calibrations / "current", calibration_id.encode())
