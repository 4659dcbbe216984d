"""A strict subscriber: it replays a feed, and fails on whatever the contract does not allow."""

import math

import lemmalog

from .evaluator import is_positive
from .strata import upstream
from .syntax import Atom, find, parse_goal


def is_close(actual, expected):
    """Six digits, except near the end of the range of floats, where any tiny positive number will do."""
    return 0 < actual <= 1 and math.isclose(actual, expected, rel_tol=1e-6, abs_tol=1e-290)


def weighed(answer):
    return dict(zip(answer, answer.confidences, strict=True))


def differences(actual, expected):
    """What is wrong with some rows and their confidences. Spelling counts: `2.0` must come back as `2`."""
    actual, expected = ({repr(row): confidence for row, confidence in rows.items()} for rows in (actual, expected))
    wrong = [f"missing {row}" for row in expected if row not in actual]
    for row, confidence in actual.items():
        if row not in expected:
            wrong.append(f"unexpected {row}")
        elif not is_close(confidence, expected[row]):
            wrong.append(f"{row} has confidence {confidence}, not {expected[row]}")
    return wrong


def reads_the_clock(goal, space):
    """Itself, or through lazy rules."""
    return "now" in upstream(space.lazy_rules, [atom.relation for atom in find(Atom, *parse_goal(goal))])


class Replica:
    """`spaces` maps each epoch so far to its model, and grows as the history goes on."""

    def __init__(self, subscription, goals, bind, since, spaces, patience):
        self.subscription = subscription
        self.bind = bind
        self.spaces = spaces
        self.patience = patience
        if since is not None and any(reads_the_clock(goal, spaces[max(spaces)]) for goal in goals):
            since = None
        self.epoch = max(spaces) if since is None else since  # of the last update
        self.checked = self.epoch  # the rows are known to be right up to here
        self.rows = {goal: {} if since is None else spaces[since].query(goal, bind) for goal in goals}
        # The feed never stated the confidences of the rows that `since` starts from, so they are only close.
        self.assumed = {(goal, row) for goal, rows in self.rows.items() for row in rows}
        self.needs_snapshot = since is None

    def catch_up(self):
        """Replay what has arrived, and check every epoch up to the present one."""
        if self.needs_snapshot:
            self.replay_snapshot(self.subscription.poll(self.patience))
        while True:
            wrong = self.advance(max(self.spaces))
            update = self.subscription.poll(self.patience if wrong else 0)
            if update is None:
                assert not wrong, f"no update for epoch {self.checked + 1}: {wrong}"
                return
            self.replay(update)

    def advance(self, last):
        """Pass the epochs that the rows agree with, up to `last`. Return what is wrong at the first other one."""
        while self.checked < last:
            if wrong := self.differences(self.checked + 1):
                return wrong
            self.checked += 1
        return []

    def differences(self, epoch):
        return [
            f"{goal}: {difference}"
            for goal, rows in self.rows.items()
            for difference in differences(rows, self.spaces[epoch].query(goal, self.bind))
        ]

    def replay_snapshot(self, update):
        assert update is not None, "no snapshot"
        assert update.epoch == self.epoch, f"the snapshot is not of epoch {self.epoch}: {update}"
        cleared = [event.goal for event in update.events if isinstance(event, lemmalog.Cleared)]
        assert sorted(cleared) == sorted(self.rows), f"the snapshot must clear each goal once: {update}"
        self.replay_events(update)
        self.needs_snapshot = False

    def replay(self, update):
        assert self.epoch < update.epoch <= max(self.spaces), f"out of order after epoch {self.epoch}: {update}"
        assert update.epoch <= self.checked + 1, f"no update for epoch {self.checked + 1}, before {update}"
        assert update.events, f"an empty update: {update}"
        for goal in self.rows:
            self.check_clearing(goal, update)
        self.replay_events(update)
        self.epoch = self.checked = update.epoch

    def check_clearing(self, goal, update):
        """`Cleared` comes only when `uninstall` drops a relation, and then it replaces the retractions."""
        before, after = self.spaces[update.epoch - 1], self.spaces[update.epoch]
        body = parse_goal(goal)
        gone = before.arities.keys() - after.arities.keys() if len(after.batches) < len(before.batches) else ()
        dropped = any(atom.relation in gone for atom in body if is_positive(atom))
        kinds = [type(event) for event in update.events if event.goal == goal]
        if lemmalog.Cleared in kinds:
            assert dropped, f"{goal} is cleared, but its relation was not dropped: {update}"
        if lemmalog.Cleared in kinds or (dropped and len(body) == 1 and self.rows[goal]):
            assert kinds == [lemmalog.Cleared], f"{goal} must get one Cleared and nothing else: {update}"

    def replay_events(self, update):
        additions = [isinstance(event, lemmalog.Added) for event in update.events]
        assert additions == sorted(additions), f"retractions must come first: {update}"
        retracted = {}
        for event in update.events:
            assert event.goal in self.rows, f"not a goal of this subscription: {event}"
            body, rows = parse_goal(event.goal), self.rows[event.goal]
            assert event.relation == (body[0].relation if len(body) == 1 else event.goal), f"wrong relation: {event}"
            if isinstance(event, lemmalog.Cleared):
                rows.clear()
                continue
            key = event.goal, event.row
            if isinstance(event, lemmalog.Retracted):
                assert event.row in rows, f"the row is absent: {event} in {update}"
                held = rows.pop(event.row)
                same = is_close(event.confidence, held) if key in self.assumed else event.confidence == held
                assert same, f"the row had confidence {held}: {event} in {update}"
                retracted[key] = event.confidence
            else:
                assert event.row not in rows, f"the row is present: {event} in {update}"
                assert retracted.get(key) != event.confidence, f"not a net change: {event} in {update}"
                rows[event.row] = event.confidence
                self.assumed.discard(key)
        wrong = self.differences(update.epoch)
        assert not wrong, f"{wrong} after replaying {update}"
