"""The user's own data folder."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    """`DERMACUBE_HOME`, or the platform's place for an application's data."""
    folder = Path(os.environ.get("DERMACUBE_HOME") or platformdirs.user_data_path("dermacube"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def data_folder(*, simulated: bool) -> Path:
    """Simulated captures, and the records that are practised on, lie apart from real ones."""
    folder = home() / "simulated" if simulated else home()
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder
