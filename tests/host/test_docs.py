"""The manual's examples run as they are written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
from zmq.utils import z85

from dermacube.link.channel import host_keys
from dermacube.link.simulator import simulate

ROOT = Path(__file__).parents[2]


def test_the_example_commands(run):
    commands = re.findall(r"^\$ dermacube (.*)", (ROOT / "docs/commands.md").read_text(), re.M)
    assert len(commands) == 3
    for command in commands:
        assert "SIMULATED" in run(*shlex.split(command)).stdout


def test_the_python_example(tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert "Consider" in (tmp_path / "report.html").read_text()


def test_the_protocol_page_s_own_client_gets_a_capture(tmp_path, monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/protocol.md").read_text(), re.S)
    exec(code, names := {})
    monkeypatch.chdir(tmp_path)
    with simulate(5) as twin:
        twin.show("nevus")
        frames, record = names["capture"](
            twin.address, *map(z85.decode, (host_keys()[1], twin.key))
        )
    assert (frames.shape, len(record["exposures"])) == ((11, 1000, 1280), 11)
    assert 55 < np.median(frames[0]) < 70 < 600 < np.median(frames[5]) < frames.max() <= 1023


def test_every_test_that_the_safety_page_names_exists():
    tests = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    named = re.findall(r"`(test_\w+)`", (ROOT / "docs/safety.md").read_text())
    assert len(named) > 12
    assert [name for name in named if f"def {name}(" not in tests] == []


def test_every_link_leads_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("hw/*.md"), *ROOT.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
            if anchor:
                heading = f"# {anchor.replace('-', ' ')}\n"
                assert heading in (page.parent / target).read_text().lower().replace("-", " "), (
                    anchor
                )
