"""TCP: keys, and rights per space. Everything stays on the loopback interface."""

import signal
import socket
import stat
import time

import msgpack
import pytest
import zmq

import lemmalog
from lemmalog import AccessError, UnavailableError, UsageError, keys


class Site:
    def __init__(self, folder, start_daemon):
        self.folder = folder
        self.keys = {
            name: keys.generate(folder / name).public.hex() for name in ("server", "ann", "bob", "root", "eve")
        }
        self.grant(ann='team = "write"', bob='"*" = "read", secret = "none"', root='"*" = "admin"')
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.address = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
        self.daemon = start_daemon("--listen", self.address, "--key", folder / "server", "--access", folder / "access")
        self.daemon.connect("secret").close()

    def grant(self, **rights):
        entries = (f'[{name}]\nkey = "{self.keys[name]}"\nrights = {{ {own} }}\n' for name, own in rights.items())
        (self.folder / "access").write_text("\ufeff" + "".join(entries), newline="\r\n")

    def connect(self, client, space="team", server="server", **options):
        return lemmalog.connect(self.address, space, key=self.folder / client, server_key=self.keys[server], **options)


@pytest.fixture
def site(tmp_path, start_daemon):
    return Site(tmp_path, start_daemon)


def test_a_reader_may_suppose_and_only_an_admin_may_erase(site):
    with site.connect("ann") as ann, site.connect("bob") as bob, site.connect("root") as root:
        ann.observe("Ann --owns--> t1")
        assert bob.what_if("Bob --owns--> t1", "current(Who, owns, t1)").gained == [("Bob",)]
        assert bob.forget("Ann", preview=True).erased == 1
        for write in (bob.observe, bob.end, bob.retract, ann.forget):
            with pytest.raises(AccessError):
                write("Ann --owns--> t1")
        assert root.forget("Ann").erased == 1


def test_each_client_has_its_rights_and_no_more(site):
    with pytest.raises(AccessError, match="'bob' lacks the right to write"):
        site.connect("bob")
    with site.connect("ann") as ann, site.connect("bob") as bob, site.connect("root") as root:
        batch = ann.install("p(1).")
        assert (bob.query("p(X)"), len(bob.subscribe("p(X)").poll().events)) == ([(1,)], 2)
        for refused in (
            lambda: bob.apply([("p", (2,), +1)]),
            lambda: bob.load("p", [(number,) for number in range(5000)]),
            lambda: bob.install("p(2)."),
            lambda: bob.uninstall(batch),
            lambda: ann.drop_space("team"),
            lambda: site.connect("bob", "secret"),
        ):
            with pytest.raises(AccessError):
                refused()
        messages = []
        for space in ("secret", "absent"):
            with pytest.raises(AccessError) as caught:
                site.connect("ann", space)
            messages.append(str(caught.value).replace(space, ""))
        assert messages[0] == messages[1]
        assert (ann.spaces(), bob.spaces(), root.spaces()) == (["team"], ["team"], ["secret", "team"])
        assert (list(bob.overview()), list(bob.overview()["spaces"])) == (["spaces"], ["team"])
        assert root.overview()["data"] == str(site.daemon.data)
        assert root.drop_space("team") == 1


async def test_asyncio_uses_keys_too(site):
    options = {"server_key": site.keys["server"]}
    async with lemmalog.aio.connect(site.address, "team", key=site.folder / "ann", **options) as mem:
        assert (await mem.apply([])).epoch == 1
    with pytest.raises(AccessError, match="refuses this key"):
        await lemmalog.aio.connect(site.address, "team", key=site.folder / "eve", **options)


def test_strangers_are_kept_out(site):
    with pytest.raises(AccessError, match="refuses this key"):
        site.connect("eve")
    with pytest.raises(UnavailableError, match="server_key"):
        site.connect("ann", server="eve", timeout=0.3)
    with pytest.raises(UsageError, match="needs keys"):
        lemmalog.connect(site.address)
    with zmq.Context() as context, context.socket(zmq.DEALER) as plain:
        plain.linger = 0
        plain.connect(site.address)
        plain.send_multipart([msgpack.packb([1, 1, "plain", "open"]), msgpack.packb({})])
        assert not plain.poll(300)
    assert site.connect("root", "secret").spaces() == ["secret"]


def test_a_key_can_be_revoked_while_it_is_connected(site):
    def reload(event):
        site.daemon.process.send_signal(signal.SIGHUP)
        while not site.daemon.events(event):
            time.sleep(0.01)

    with site.connect("ann") as ann:
        (site.folder / "access").write_text("not = [valid")
        reload("access not reloaded")
        assert ann.count("p(X)") == 0
        site.grant(eve='team = "read"')
        reload("access reloaded")
        with pytest.raises(AccessError):
            ann.count("p(X)")
    assert site.connect("eve").count("p(X)") == 0


def test_tcp_without_keys_is_refused_even_on_loopback(tmp_path, cli):
    serve = ["serve", "--listen", "tcp://127.0.0.1:0", "--data", tmp_path / "data"]
    assert "lemmalog keygen" in cli(*serve, status=1)
    public = cli("keygen", tmp_path / "key").strip()
    assert (keys.read(tmp_path / "key").public.hex(), stat.S_IMODE((tmp_path / "key").stat().st_mode)) == (
        public,
        0o600,
    )
    assert "File exists" in cli("keygen", tmp_path / "key", status=1)
    assert "--access" in cli(*serve, "--key", tmp_path / "key", status=1)
    serve += ["--key", tmp_path / "key", "--access", tmp_path / "access"]
    for text, words in [
        ('[a]\nkey = "short"\nrights = {}', "[a]: 'short' is not a public key"),
        (f'[a]\nkey = "{public}"\nrights = {{ team = "all" }}', "read, write, admin"),
        (f'[a]\nkey = "{public}"\nright = {{}}', "not a client"),
        (f'[a]\nkey = "{public}"\nrights = {{}}\n[b]\nkey = "{public}"\nrights = {{}}', "the key of 'a'"),
    ]:
        (tmp_path / "access").write_text(text)
        assert words in cli(*serve, status=1)
    (tmp_path / "access").write_text("")
    (tmp_path / "key").chmod(0o644)
    assert "chmod 600" in cli(*serve, status=1)
