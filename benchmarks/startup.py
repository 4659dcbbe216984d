"""Time `import lemmalog` and a command's query to a running daemon, beside importing the libraries that they need."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Daemon, seconds

ROUNDS = 30


def main():
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
        with daemon.connect(bare=False) as mem:
            mem.observe("Ann --manager--> Bob")
        query = ["query", "--address", daemon.address, 'current("Ann", R, O)']
        commands = [
            [sys.executable, "-P", "-c", "import zmq, msgpack"],
            [sys.executable, "-P", "-c", "import lemmalog"],
            [Path(sys.executable).with_name("lemmalog"), *query],
        ]
        rounds = [
            [seconds(lambda each=each: subprocess.run(each, capture_output=True, check=True)) for each in commands]
            for _ in range(ROUNDS)
        ]
    peer, importing, asking = map(statistics.median, zip(*rounds, strict=True))
    print(peer, importing / peer, asking / peer)


if __name__ == "__main__":
    main()
