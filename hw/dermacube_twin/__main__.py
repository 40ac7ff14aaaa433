"""The real daemon on a twin, as a process.

It first prints its address and key, as one line of JSON. Each line of standard input is then an
operator's action, answered by one line; the end of standard input ends the process.
"""

import argparse
import json
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

import cv2

from dermacube_probe.board import REFERENCE_BOARD, load_board
from dermacube_probe.daemon import open_daemon
from dermacube_probe.protocol import storage
from dermacube_probe.state import State
from dermacube_twin.clock import TwinClock
from dermacube_twin.faults import parse_faults
from dermacube_twin.scenes.catalogue import scene_named
from dermacube_twin.stage import Stage


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m dermacube_twin")
    parser.add_argument("--unit", type=int, default=0)
    parser.add_argument("--board", type=Path, default=REFERENCE_BOARD)
    parser.add_argument("--state", type=Path, required=True)
    parser.add_argument("--allow", metavar="KEY", type=storage.key_from_text, required=True)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)  # the other cores are the host's
    board, state = load_board(arguments.board), State(arguments.state)
    state.allow(arguments.allow)
    stage = Stage(arguments.unit, board, TwinClock(time.perf_counter_ns))
    with open_daemon(board, stage.probe.platform, state, "tcp://127.0.0.1:*") as daemon:
        _say({"address": daemon.server.address, "key": storage.key_to_text(state.public_key)})
        threading.Thread(target=_obey, args=(stage,), daemon=True).start()
        daemon.run()


def _obey(stage: Stage) -> None:
    try:
        # A reader of its own: Python cannot shut down while a thread holds sys.stdin's lock.
        for line in os.fdopen(os.dup(0), "rb"):
            try:
                _act(stage, **json.loads(line))
                _say({})
            except (ValueError, OSError) as error:
                _say({"error": str(error)})
    finally:
        os.kill(os.getpid(), signal.SIGTERM)


def _act(stage: Stage, action: str, **details: Any) -> None:
    if action == "press":
        stage.probe.circuit.press_button = True
        return
    faults = parse_faults(details["faults"])
    scene = scene_named(details["scene"], faults, station=stage.unit.seed)
    stage.place(scene, details["placement"], faults)


def _say(answer: dict[str, str]) -> None:
    sys.stdout.write(json.dumps(answer) + "\n")
    sys.stdout.flush()


if __name__ == "__main__":
    main()
