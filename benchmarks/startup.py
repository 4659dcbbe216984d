"""Time `import lemmalog` and a command's query to a running daemon, beside importing the libraries that they need."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from harness import in_turn, seconds, serving
from report import Time, comparison


def rows(settings):
    with serving() as daemon:
        with daemon.connect(bare=False) as mem:
            mem.observe("Ann --manager--> Bob")
        query = ["query", "--address", daemon.address, 'current("Ann", R, O)']
        commands = [
            [sys.executable, "-P", "-c", "import zmq, msgpack"],
            [sys.executable, "-P", "-c", "import lemmalog"],
            [Path(sys.executable).with_name("lemmalog"), *query],
        ]
        runs = [partial(subprocess.run, each, capture_output=True, check=True) for each in commands]
        assert b"Bob" in runs[-1]().stdout
        peer, importing, asking = in_turn(6 * settings.rounds, *(partial(seconds, run) for run in runs))
    against = f"`import zmq, msgpack`, {Time(peer)}"
    yield comparison("`import lemmalog`", against, importing / peer, 1.5)
    yield comparison("`lemmalog query` to a running daemon", against, asking / peer, 3)
