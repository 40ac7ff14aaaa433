"""`dermacube-probe`: the daemon's command line."""

import argparse
import logging
import os
import sys
from pathlib import Path

import zmq

from dermacube_probe.board import REFERENCE_BOARD, load_board
from dermacube_probe.daemon import open_daemon
from dermacube_probe.drivers.platform import Platform
from dermacube_probe.errors import ProbeFaultError
from dermacube_probe.protocol import storage, wire
from dermacube_probe.state import State


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="dermacube-probe",
        description="Run the dermacube probe's daemon.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    home = Path.home() / ".local/state/dermacube-probe"
    parser.add_argument("--board", type=Path, default=REFERENCE_BOARD, help="the board file")
    parser.add_argument("--state", type=Path, default=home, help="keys and calibrations")
    parser.add_argument("--listen", default=f"tcp://*:{wire.PORT}", help="a ZeroMQ address")
    parser.add_argument("--allow", metavar="KEY", help="admit this host, print our key and exit")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    try:
        board, state = load_board(arguments.board), State(arguments.state.resolve())
        if arguments.allow:
            state.allow(storage.key_from_text(arguments.allow))
            sys.stdout.write(f"{storage.key_to_text(state.public_key)}\n")
            return
        os.chdir(state.folder)
        with open_daemon(board, Platform.raspberry_pi(), state, arguments.listen) as daemon:
            logging.getLogger(__name__).info("Listening on %s", daemon.server.address)
            daemon.run()
    except (ProbeFaultError, OSError, ValueError, zmq.ZMQError) as error:
        sys.exit(f"dermacube-probe: {error}")


if __name__ == "__main__":
    main()
