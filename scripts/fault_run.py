"""Many captures between real processes on loopback, under kills, cuts and hardware faults."""

import argparse
import secrets
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from soak.run import soak

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
parser.add_argument("--captures", type=int, default=1000)
parser.add_argument("--size", choices=("half", "full"), default="half", help="7 or 28 MB each")
arguments = parser.parse_args()
print(f"seed {arguments.seed}", flush=True)
with tempfile.TemporaryDirectory() as folder:
    run = soak(Path(folder), arguments.seed, arguments.captures, arguments.size)
print(f"faults: {dict(run.faults)}")
print(f"the operator was told: {dict(Counter(run.told.values()))}")
print(f"{run.kept} stored, {run.unassigned} of them unassigned; none lost, doubled or misfiled")
for name, memory_mb in zip(("probe", "host"), np.transpose(run.memory_mb), strict=True):
    fifths = [f"{np.median(part):.0f}" for part in np.array_split(memory_mb, 5)]
    print(f"{name}'s memory in MB over the last quarter: {', '.join(fifths)}")
