"""What has changed since an epoch, as a subscriber would learn of it."""

from itertools import islice

from lemmalog.recall.arguments import check_epoch
from lemmalog.recall.facts import TRIPLE
from lemmalog.recall.library import Library, is_findable, whole_goal
from lemmalog.recall.wording import fact_line
from lemmalog.results import ADDED, CLEARED
from lemmalog.space.space import Space
from lemmalog.values import Row


def news_since(space: Space, library: Library, since: object, room: int) -> tuple[list[str], int]:
    """The net changes, latest first, and the number of those that there is no room for."""
    epoch = check_epoch(since)
    watched = [name for name in space.relations() if library.is_searched(name) or name == TRIPLE]
    if not watched:
        return [], 0
    net: dict[tuple[str, Row], tuple[int, float]] = {}
    feed = space.subscriptions.open([whole_goal(space, name) for name in watched], None, epoch, list)
    try:
        while entry := space.subscriptions.take(feed):
            for kind, goal, changed in entry.parts:
                if changed is None or kind == CLEARED:
                    return ["(what changed since then is no longer known)"], 0
                for row, confidence in zip(
                    changed.rows(0, changed.count), changed.confidences(0, changed.count), strict=True
                ):
                    if is_findable(row) and not net.pop((watched[goal], row), None):
                        net[watched[goal], row] = kind, confidence
    finally:
        space.subscriptions.close(feed)
    news = [
        ("new: " if kind == ADDED else "no longer: ") + fact_line(space, *fact, confidence)
        for fact, (kind, confidence) in islice(reversed(net.items()), room // 10)
    ]
    return news, len(net) - len(news)
