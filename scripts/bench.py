"""Time each command from a cold start, beside peer.py where that does the same job."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

DERMACUBE = (sys.executable, "-m", "dermacube")
PEER = (sys.executable, Path(__file__).with_name("peer.py"))


def seconds(*command, runs=3):
    times_s = []
    for _ in range(runs):
        started_s = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        times_s.append(time.perf_counter() - started_s)
        if not done.stdout:
            sys.exit(done.stderr)
    return statistics.median(times_s)


def beside_peer(name, files, runs):
    ours_s, peer_s = (seconds(*c, *files, runs=runs) for c in ((*DERMACUBE, "analyze"), PEER))
    print(f"analyze, {name}: {ours_s:.2f} s; peer {peer_s:.2f} s; {peer_s / ours_s:.1f}x")


photographs = random.sample(
    list(Path(os.environ["DERMACUBE_DATA"]).glob("dermoscopy/images/*")), 300
)
with tempfile.TemporaryDirectory() as folder:
    os.environ["DERMACUBE_HOME"] = folder
    large = [Path(folder, f"{i}.jpg") for i in range(10)]
    for small, path in zip(photographs, large, strict=False):
        Image.open(small).resize((6000, 4000)).save(path, quality=92)
    beside_peer("1 photograph", photographs[:1], runs=3)
    beside_peer("300 photographs", photographs, runs=1)
    beside_peer("10 photographs of 24 megapixels", large, runs=1)

    capture = Path(folder, "a.ome.tif")
    for name, runs, *arguments in (
        ("--help", 3, "--help"),
        ("demo, with calibration", 1, "demo", "--out", folder),
        ("capture --probe sim", 1, "capture", "--probe", "sim", "--out", capture),
        ("analyze, 1 capture", 3, "analyze", capture),
        ("analyze, 20 captures", 1, "analyze", *[capture] * 20),
    ):
        print(f"{name}: {seconds(*DERMACUBE, *arguments, runs=runs):.2f} s")
