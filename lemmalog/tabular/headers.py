"""Where the facts of a file begin.

A header that is read as a fact, and a fact that is dropped as a header, both give a wrong result. So a row is dropped
only when every one of its fields is a sign of a header, and a row with only some signs is refused. The signs are names
(the program's variables, and words that commonly head a column) and contrast with the values below.
"""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass
from enum import Enum, auto

from lemmalog.errors import DataError, brief
from lemmalog.tabular.columns import Column
from lemmalog.tabular.records import Record

PREAMBLE = 10
"""The rows at the top among which a header is looked for."""
_COMMON = re.compile(
    r"""(?: account | address | age | amount | ancestor | arg | attribute | author | boss | callee | caller | category
    | child | city | class | code | col | colou?r | column | company | cost | count | country | customer | date
    | department | dependency | dept | descendant | description | dest | destination | dst | email | employee | employer
    | end | entity | field | file | first | follower | friend | from | group | head | id | index | item | key | kind
    | label | language | last | left | location | manager | member | module | name | node | number | object | origin
    | owner | package | parent | person | predicate | price | product | project | property | quantity | relation | right
    | role | score | second | source | src | start | state | status | student | subject | tag | tail | target | task
    | team | text | time | timestamp | title | to | type | url | user | value | version | vertex | weight | word | year
    ) (?: s | \d\d? | [ab] | id | name | node )?""",
    re.VERBOSE,
)
_SUFFIX = re.compile(r"(?i:[ _](?:id|name|date|code|type|key))$|[a-z](?:Id|ID|Name)$")
_MISSING = {"", "-", "?", "n/a", "#n/a", "na", "nan", "none", "null", "unknown"}
_NUMBER = re.compile(r"\W{0,2}\d")
_MARKUP = re.compile(r"```|(?:#|%|//) ")


class Verdict(Enum):
    FACT = auto()
    UNKNOWN = auto()
    """Nothing speaks for a header, and nothing against."""
    DOUBTFUL = auto()
    HEADER = auto()


def quote(fields: Sequence[str]) -> str:
    return f"`{brief(', '.join(fields), 80)}`"


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _shape(field: str) -> str:
    if _NUMBER.match(field):
        return "number"
    if any(map(str.isdigit, field)):
        return "code"
    return "upper" if field.isupper() else "title" if field[:1].isupper() else "lower"


@dataclass(slots=True)
class _Signs:
    """What one field of a possible header shows."""

    seen: bool
    """It is text that is also a value below, or a constant in this column of the program."""
    number: bool
    variable: bool
    """The program has a variable of this name in this column."""
    name: bool
    """It is a word, not just a letter, that names a column."""
    above_numbers: bool
    above_codes: bool
    odd: bool
    """The values below all have one shape, or all repeat, and it does not."""


@dataclass(slots=True)
class Top:
    """The first rows of a relation's file."""

    relation: str
    columns: Sequence[Column]
    records: Sequence[Record]

    def judge(self, index: int, elsewhere: Set[str] = frozenset()) -> Verdict:
        """What a row looks like. `elsewhere` holds values of the other files."""
        fields = self.records[index].fields
        if not (signs := self._signs(index)):
            return Verdict.FACT
        if any(sign.seen for sign in signs):
            suspect = all(sign.name for sign in signs) or any(sign.above_numbers for sign in signs)
            return Verdict.DOUBTFUL if suspect else Verdict.FACT
        contrast = any(sign.above_numbers or sign.above_codes for sign in signs)
        if any(sign.number for sign in signs):
            return Verdict.DOUBTFUL if contrast or signs[0].name else Verdict.FACT
        named = [sign.name or sign.variable for sign in signs]
        marked = all(sign.name or sign.variable or sign.above_numbers or sign.above_codes or sign.odd for sign in signs)
        declared = len(signs) > 1 and all(sign.name and sign.variable for sign in signs)
        if declared or (contrast and marked and any(named)):
            return Verdict.HEADER
        # A table that is saved with its index has no name for the first column.
        if contrast or all(named) or any(sign.name for sign in signs) or not fields[0]:
            return Verdict.DOUBTFUL
        if any(field in elsewhere for field in fields if field):
            return Verdict.FACT
        if any(sign.odd for sign in signs) or (len(signs) == 1 and self._gap(index + 1) and not self._gap(index + 2)):
            return Verdict.DOUBTFUL
        return Verdict.FACT if any(_shape(field) == "code" for field in fields) else Verdict.UNKNOWN

    def find_header(self, header: bool | None, elsewhere: Set[str], expected: bool) -> int | None:
        """The index of the header, if any. `header` is the user's word; `expected`, that another file has one."""
        if header is False:
            return None
        index = self._titles()
        if index:
            verdict = self.judge(index)
            short = len(self.records[0].fields) < len(self.columns)
            if not (verdict is Verdict.HEADER or (header and (short or verdict is Verdict.DOUBTFUL))):
                index = 0
        line, fields = self.records[index]
        verdict = Verdict.HEADER if header else self.judge(index, elsewhere)
        self._refuse_later_header(index, verdict is Verdict.HEADER)
        if (self._is_title(index) and (header or self._stands_out())) or (not header and _MARKUP.match(fields[0])):
            fix = "delete the lines above the table; if it is a fact, pass --no-header"
            raise DataError(f"{quote(fields[:1])} looks like a title", fix, line)
        if verdict is Verdict.DOUBTFUL or (verdict is Verdict.UNKNOWN and expected):
            fix = f"pass --header or --no-header; if only some files have one, pass --header-in {self.relation}"
            raise DataError(f"{quote(fields)} could be a header or a fact", fix, line)
        return index if verdict is Verdict.HEADER else None

    def misplaced(self, index: int) -> str | None:
        """Says so if the header puts a name in another column than the program does."""
        names = [{_key(name) for name in column.names} for column in self.columns]
        for at, (field, here) in enumerate(zip(self.records[index].fields, names, strict=False), 1):
            if len(key := _key(field)) > 1 and key not in here:
                for other, there in enumerate(names, 1):
                    if key in there:
                        return (
                            f"the header has {quote([field])} in column {at}, but the program has it in column {other}"
                        )
        return None

    def _signs(self, index: int) -> list[_Signs]:
        fields = self.records[index].fields
        if len(fields) != len(self.columns):
            return []
        below = [row for _, row in self.records[index + 1 :] if len(row) == len(fields)]
        values = {value for row in below for value in row}
        names = {_key(name) for column in self.columns for name in column.names} | {_key(self.relation)}
        signs = []
        for at, (field, column) in enumerate(zip(fields, self.columns, strict=True)):
            cells = [row[at] for row in below if row[at].casefold() not in _MISSING]
            shapes = [_shape(cell) for cell in cells]
            key, shape = _key(field), _shape(field)
            word = shape != "number" and field.casefold() not in _MISSING
            seen = word and (field in values or field in column.constants)
            fresh = word and not seen
            # `node1` names a column of numbers, but above `node2` it is a value.
            label = word and not (shape == "code" and "code" in shapes)
            unlike = len(set(shapes)) == 1 and shape not in shapes
            sign = _Signs(
                seen=seen,
                number=shape == "number",
                variable=label and any(key == _key(name) for name in column.names),
                name=label and len(key) > 1 and bool(key in names or _COMMON.fullmatch(key) or _SUFFIX.search(field)),
                above_numbers=fresh and shapes.count("number") > 0.8 * len(shapes),
                above_codes=fresh and shape != "code" and set(shapes) == {"code"},
                odd=fresh and len(cells) > 1 and (unlike or len(cells) >= 20 * len(set(cells))),
            )
            signs.append(sign)
        return signs

    def _gap(self, index: int) -> bool:
        """Whether there is an empty row above this one."""
        if index >= len(self.records):
            return False
        line, fields = self.records[index - 1]
        return self.records[index].line > line + 1 + "".join(fields).count("\n")

    def _is_title(self, index: int) -> bool:
        return len(self.columns) > 1 and not any(self.records[index].fields[1:])

    def _titles(self) -> int:
        """The number of rows at the top that fill only their first field, if another kind of row follows."""
        return next((at for at in range(min(PREAMBLE, len(self.records))) if not self._is_title(at)), 0)

    def _stands_out(self) -> bool:
        """Whether the only rows that fill just their first field are those at the top."""
        titles = self._titles()
        return titles > 0 and not any(map(self._is_title, range(titles, len(self.records))))

    def _refuse_later_header(self, first: int, headed: bool) -> None:
        for index in range(first + 1, min(first + PREAMBLE, len(self.records))):
            next_to_header = headed and index == first + 1
            if not (next_to_header or self._gap(index) or not headed) or not (signs := self._signs(index)):
                continue
            line, fields = self.records[index]
            names = all(sign.name and not sign.seen for sign in signs)
            valueless = len(self.records) > index + 2 and not any(sign.number or sign.seen for sign in signs)
            units = valueless and (not fields[0] or any(sign.above_numbers for sign in signs))
            if (
                self.judge(index) is Verdict.HEADER
                or (names and (self._gap(index) or (next_to_header and len(signs) > 1)))
                or (next_to_header and units)
            ):
                fix = "leave one row of column names, with nothing above it; if this is a fact, move it further down"
                raise DataError(f"{quote(fields)} looks like column names or units, below another row", fix, line)
