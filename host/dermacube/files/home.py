"""The user's own data folder."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    """`DERMACUBE_HOME`, or the platform's place for an application's data."""
    folder = Path(os.environ.get("DERMACUBE_HOME") or platformdirs.user_data_path("dermacube"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
