import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """No test touches the user's own data folder."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("home")
        patch.setenv("DERMACUBE_HOME", str(folder))
        yield folder


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("DERMACUBE_DATA", ""))
    if not (folder / "dermoscopy").is_dir():
        pytest.skip("needs the real photographs: set DERMACUBE_DATA (see docs/development.md)")
    return folder
