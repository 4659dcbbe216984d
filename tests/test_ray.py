"""A real Ray cluster of two nodes loses one.

It all runs in new namespaces, where two networks joined by one cable stand for two machines. So nothing can reach
beyond the test, and every process ends with it. Run as a script, this file is what happens inside.

With LEMMALOG_CUT set, the test also pulls the cable, which takes a minute to be noticed and mended.
"""

import faulthandler
import itertools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from conftest import Daemon
from test_recovery import until

HEAD, NODE = "10.77.0.1", "10.77.0.2"
APART = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
CLOSURE = "path(X, Y) :- arc(X, Y). path(X, Z) :- path(X, Y), arc(Y, Z)."
SECRET = "a secret that crosses the cable"


@pytest.mark.timeout(180)
@pytest.mark.parametrize("how", ["killed", "cut off"] if os.environ.get("LEMMALOG_CUT") else ["killed"])
def test_the_spaces_of_a_lost_node_return_with_nothing_lost(how):
    command = [*APART, "--map-root-user"]
    if not (shutil.which("ip") and shutil.which("unshare")) or subprocess.run([*command, "true"]).returncode:
        pytest.skip("this needs iproute2, and the right to make namespaces")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # Ray's sockets need a short path
        quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": os.urandom(32).hex()}
        environment = os.environ | quiet | {"HOME": folder, "RAY_TMPDIR": folder}
        ran = subprocess.run(
            [*command, sys.executable, __file__, how], cwd=folder, env=environment, capture_output=True, text=True
        )
        log = Path(folder, "log")
        assert ran.returncode == 0, ran.stdout + ran.stderr + (log.read_text() if log.exists() else "")


def test_ray_is_not_started_behind_the_users_back(cli):
    with tempfile.TemporaryDirectory() as folder:
        assert "ray start" in cli("serve", "--listen", f"ipc://{folder}/socket", "--ray", "local", status=1)


def start_cluster():
    """Returns the process whose end is that of the second node."""
    ray = [Path(sys.executable).with_name("ray"), "start", "--disable-usage-stats", "--object-store-memory=80000000"]
    setup = f"ip link set lo up; ip address add {NODE}/24 dev far; ip link set far up"
    joining = [*ray, "--num-cpus=1", f"--address={HEAD}:6379", f"--node-ip-address={NODE}"]
    command = [*APART, "sh", "-ec", f'echo; read _; {setup}; "$@"; sleep infinity', "sh", *joining]
    node = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    node.stdout.readline()
    cable = f"ip link add near type veth peer name far netns {node.pid}; ip address add {HEAD}/24 dev near"
    own = f"ip link set lo up; ip address add {HEAD}/32 dev lo"  # which outlasts the cable
    subprocess.run(["sh", "-ec", f"{own}; {cable}; ip link set near up"], check=True)
    head = ["--head", "--port=6379", f"--node-ip-address={HEAD}", "--include-dashboard=false", "--num-cpus=2"]
    subprocess.run([*ray, *head], check=True)
    os.write(node.stdin.fileno(), b"\n")
    assert any(b"Ray runtime started" in line for line in node.stdout)
    return node


def tap_cable(heard):
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3)) as tap, suppress(OSError):
        tap.bind(("near", 0))
        while True:
            heard += tap.recv(1 << 17)


def hosts(mem):
    return sorted(str(worker["host"]) for worker in mem.overview()["workers"])


def write(mem, done):
    """Returns the epoch of each write."""
    epochs = []
    for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
        epochs.append(mem.apply([("beat", (number, SECRET), +1)]).epoch)
        time.sleep(0.01)
    return epochs


def use_the_remote_log(mem):
    """A checkpoint, an erasure, and a subscription from the past."""
    mem.install(CLOSURE)
    mem.load("arc", [(number, number + 1) for number in range(40)], confidence=0.99)
    for weight in (+1, -1):
        mem.apply([("bulk", (number,), weight) for number in range(60_000)])
    mem.apply([("said", ("Zanzibar",), +1)])
    epoch = mem.forget("Zanzibar").epoch
    mem.apply([("said", ("hello",), +1)])
    assert [event.row for event in mem.subscribe("said(X)", since=epoch).poll().events] == [("hello",)]


def lose_a_node(how):
    node, heard = start_cluster(), bytearray()
    threading.Thread(target=tap_cable, args=[heard], daemon=True).start()
    daemon = Daemon(Path.cwd(), "--ray", f"{HEAD}:6379")
    spaces = [daemon.connect("first"), daemon.connect("second"), daemon.connect("sharded", shards=2)]
    assert hosts(spaces[0]) == [HEAD, NODE]
    assert len({mem.status()["shards"][0]["pid"] for mem in spaces[:2]}) == 2
    for mem in spaces:
        use_the_remote_log(mem)
    assert not any(b"Zanzibar" in path.read_bytes() for path in daemon.data.iterdir())
    paths, feeds = spaces[0].query("path(X, Y)"), [mem.subscribe("beat(N, _)") for mem in spaces]
    for feed in feeds:
        feed.poll()

    done = threading.Event()
    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(write, mem, done) for mem in spaces]
        until(lambda: all(mem.count("beat(N, _)") > 20 for mem in spaces))
        assert len(heard) > 500_000
        assert SECRET.encode() not in heard
        node.kill() if how == "killed" else subprocess.run(["ip", "link", "set", "near", "down"], check=True)
        until(lambda: hosts(spaces[0]) == [HEAD, HEAD])  # Ray has started the worker again
        done.set()

    for mem, feed, writer in zip(spaces, feeds, writers, strict=True):
        epochs = writer.result()
        assert epochs == list(range(epochs[0], epochs[0] + len(epochs)))
        assert sorted(mem.query("beat(N, _)")) == [(number,) for number in range(len(epochs))]
        assert [update.epoch for update in iter(lambda feed=feed: feed.poll(0), None)] == epochs
        again = mem.query("path(X, Y)")
        assert sorted(zip(again, again.confidences, strict=True)) == sorted(zip(paths, paths.confidences, strict=True))
    spaces[0].reshard("sharded", 2)
    assert len({shard["pid"] for shard in spaces[2].status()["shards"]}) == 2
    assert (daemon.stop(), len(daemon.events("worker died"))) == (0, 1)


if __name__ == "__main__":
    faulthandler.dump_traceback_later(150, exit=True)
    lose_a_node(sys.argv[1])
