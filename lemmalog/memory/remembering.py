"""Episodes by themselves, and the facts that an extractor later finds in them."""

import zlib
from typing import Any

from lemmalog.errors import ConflictError, UsageError
from lemmalog.memory import lines
from lemmalog.memory.drafts import Draft, Episode, require_prelude, rows
from lemmalog.memory.observing import record, time_of
from lemmalog.names import episode_order
from lemmalog.reports import Observed, Remembered
from lemmalog.space.space import Space
from lemmalog.values import check_label, spell


def remember(
    space: Space, agent: str, text: object, ts: object, speaker: Any, thread: Any, pending: bool
) -> Remembered:
    """An episode is `pending` until its facts are extracted."""
    draft = Draft(space, agent)
    if not (words := check_label(text, "text")).strip():
        raise UsageError("the text is blank", "pass what was said, or skip the call")
    episode = draft.add_episode(words, time_of(ts, draft), speaker, thread)
    draft.change([("_pending", (episode,), 1)] * bool(pending))
    return Remembered(space.edit(draft.edits(), list).epoch, episode)


def pending(space: Space) -> list[str]:
    require_prelude(space)
    return sorted((episode for (episode,) in rows(space, "_pending(Id)")), key=episode_order)


def episode(space: Space, episode: object) -> Episode:
    require_prelude(space)
    name = check_label(episode, "episode")
    for row in rows(space, "episode(Id, At, Recorded, Agent, Speaker, Thread, Text)", {"Id": name}):
        return Episode(name, *row)
    raise UsageError(f"there is no episode {spell(name)}", "pass an id that `remember` gave")


def extracted(space: Space, agent: str, source: object, checksum: int, facts: object) -> Observed:
    """The facts are of a text with this CRC-32, which an erasure may have changed since."""
    draft, stored = Draft(space, agent), episode(space, source)
    if zlib.crc32(stored.text.encode()) != checksum:
        raise ConflictError(f"{stored.id} was redacted during its extraction", "extract it again")
    said = lines.read(facts)
    # A fact that the episode has given before, and that may have been retracted since, is not said again.
    old = set(rows(space, "observation(S, R, O, _, _, _, Episode, _, _)", {"Episode": stored.id}))
    draft.change([("_pending", (stored.id,), -1)])
    new = said._replace(statements=[each for each in said.statements if each.triple not in old])
    return record(space, draft, new, stored.at, stored.id)
