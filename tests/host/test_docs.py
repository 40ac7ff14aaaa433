"""The manual's examples run as they are written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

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


def test_every_link_leads_somewhere():
    for page in (ROOT / "README.md", ROOT / "hw/README.md", *ROOT.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
            if anchor:
                heading = f"# {anchor.replace('-', ' ')}\n"
                assert heading in (page.parent / target).read_text().lower(), (page, anchor)
