"""What the probe keeps on its card: its key, the hosts it knows, and its calibrations."""

import re
from pathlib import Path

from dermacube_probe.errors import ProbeFaultError
from dermacube_probe.protocol import storage, wire


class State:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.public_key, self.secret_key = storage.own_keys(folder / "secret.key")
        self._calibrations = folder / "calibrations"

    def allow(self, host_key: bytes) -> None:
        storage.write_durably(self._host_file(host_key), b"")

    def knows(self, host_key: bytes) -> bool:
        return self._host_file(host_key).exists()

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

    def _host_file(self, host_key: bytes) -> Path:
        return self.folder / "hosts" / storage.key_to_text(host_key)
