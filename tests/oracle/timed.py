"""Random programs that read the clock or fold timelines, and histories in which the clock moves."""

from .bodies import Body, atom
from .histories import History, Step
from .model import Space
from .programs import EXTREMES, Program

ORDERINGS = ["<", "=<", "<=", ">", ">="]
# The two sides of a comparison between the time and the moments `a` and `b`.
DIRECT = [*["T; {a}"] * 8, "T; {a} + 2", "T; {a} + {b}", "T; {a} * {b}", "T; 6 / {a}"]
# These are solved for the time, so they overflow and round at other extremes than they would as they are written.
SOLVED = [
    "T - {a}; 2",
    "T - {a}; {b}",
    "{a} - T; 1",
    "T + 0.5; {a}",
    "2 * T; {a} + 3",
    "T / 2; {a}",
    "T / 4; {a}",
    "0.1 * T; {a}",
    "(T - {a}) * -3; {b}",
    "T + T - {a}; T + 1",
    "10 - T; {a}",
]
JOINED = ["T * {a}; 6", "T * T; {a}", "T mod 3; {a}", "T // 2; {a}", "T - T; {a}"]


class TimedBody(Body):
    def add_conditions(self, rate):
        super().add_conditions(rate / 2)
        if not self.chance(0.55):
            return
        if self.chance(0.04):
            self.literals.append(f"{self.choice(['', '!'])}now({self.moment()})")
            return
        self.literals.append("now(T)")
        tame = set(self.program.values).isdisjoint(EXTREMES)
        for _ in range(self.choice([1, 1, 1, 2, 2, 3])):
            form = self.choice(JOINED if self.chance(0.04) else DIRECT + SOLVED * tame)
            sides = self.random.sample(form.format(a=self.moment(), b=self.moment()).split("; "), 2)
            self.literals.append(f" {self.choice(['=', '!='] if self.chance(0.03) else ORDERINGS)} ".join(sides))
        if self.chance(0.05):
            self.computed.append("T")

    def moment(self):
        if self.joined and self.chance(0.85):
            return self.variable()
        return self.choice([self.program.constant(), "3", "4.5", '"5"'])

    def aggregate_head(self, arity):
        if arity < 2 or not self.joined or self.chance(0.6):
            return super().aggregate_head(arity)
        at, order, ends = self.variable(), self.variable(), self.choice(["0", f"{self.variable()} mod 2"])
        others = [atom("latest", [self.variable()]), atom("earliest", [self.variable()]), self.variable()]
        terms = [atom("since", [at, order]), atom("until", [ends]), *self.random.sample(others, arity - 2)]
        return self.random.sample(terms, arity)


class TimedProgram(Program):
    body_class = TimedBody


class TimedHistory(History):
    program_class = TimedProgram
    start = Space(now=0)

    def write(self):
        if self.chance(0.4):
            self.transact("set_clock", self.space.now + self.choice([0, 1, 1, 1, 1, 1, 2, 3]))
        else:
            super().write()

    def query(self):
        if self.chance(0.4):
            return super().query()
        whole = self.program.whole(self.choice(self.program.derived))
        goal, bind = (whole, {}) if self.chance(0.5) else self.program.goal()
        options = {"bind": bind, "valid_at": self.random.randrange(9)}
        self.space.query(goal, **options)
        return self.steps.append(Step("query", (goal,), options))
