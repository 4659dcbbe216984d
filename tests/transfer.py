"""What the tests of import and export share."""

from click.testing import CliRunner

from lemmalog.cli import main


class Space:
    """Runs the commands in this process, on one space of a daemon."""

    def __init__(self, daemon, name):
        self.daemon, self.name = daemon, name

    def __call__(self, *arguments, stdin=None, status=0):
        command = [*map(str, arguments), "--address", self.daemon.address, "--space", self.name]
        result = CliRunner().invoke(main, command, stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    def other(self):
        return Space(self.daemon, self.name + "+")

    def connect(self, **options):
        return self.daemon.connect(self.name, **{"bare": False} | options)

    def ask(self, goal):
        with self.connect() as mem:
            return weighed(mem.query(goal))


def weighed(answer):
    return dict(zip(answer, answer.confidences, strict=True))


def enter(daemon, tmp_path, monkeypatch):
    """A space that does not exist yet, with a working folder of its own."""
    monkeypatch.chdir(tmp_path)
    for name in ("LEMMALOG_AGENT", "LEMMALOG_DATA"):
        monkeypatch.delenv(name, raising=False)
    daemon.connect().close()  # so that no command starts a daemon of its own
    return Space(daemon, tmp_path.name)


def save(name, content):
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return name
