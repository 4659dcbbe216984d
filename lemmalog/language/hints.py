"""Says what the writer probably meant: in place of lark's syntax errors, and where arithmetic can have no result."""

import re
from collections.abc import Iterator

from lark import UnexpectedInput, UnexpectedToken

from lemmalog.errors import RuleError, brief
from lemmalog.language.syntax import Aggregate, Constant, Operation, Rule, Term, terms_of, walk
from lemmalog.values import ratio, spell

_TERMINALS = {
    "WORD": "a name",
    "NUMBER": "a value",
    "LPAR": "`(`",
    "RPAR": "`)`",
    "COMMA": "`,`",
    "STOP": "`.`",
    "COMPARISON": "a comparison",
}

# Habits from other languages, by the text at which parsing stopped.
_HABITS = (
    (r"'|[\u2018\u2019\u201c\u201d]", 'quote text with plain double quotes: "like this"'),
    (r'"(?![^"]*")', 'close the quote; write \\" for a quote, and \\\\ for a backslash, inside text'),
    (r"//|/\*|--", "start a comment with # or %"),
    (r";|\||or\b", "write one rule for each alternative"),
    (r"&|and\b", "separate literals with a comma"),
    (r"\\\+|~", "negate an atom with `!`"),
    (r"is\b|:=", "write an equation with `=`"),
    (r"<-|->|=>|if\b", "write a rule as `head :- body.`"),
    (r"\?", "write a variable with a capital, as in `X`, and a goal without `?-`"),
    (r"\[|\{", "there are no lists or records; write one fact for each element"),
)


def explain_syntax_error(error: UnexpectedInput, text: str, start: str) -> RuleError:
    """The refusal for a `program` or a `goal` that does not parse."""
    expected = error.accepts or error.expected if isinstance(error, UnexpectedToken) else getattr(error, "allowed", ())
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        offset, line, column = error.token.end_pos or 0, error.token.end_line or 1, error.token.end_column or 1
        cause, rest = f"the {start} ends too soon", ""
    else:
        offset, line, column = error.pos_in_stream or 0, error.line, error.column
        rest = text[offset:]
        found = re.match(r"\w+|.", rest, re.DOTALL)
        cause = f"unexpected `{brief(found[0] if found else '', 40)}`"
    return RuleError(cause, _fix(text[:offset], rest, set(expected), start), line, column)


def futile_arithmetic(rule: Rule) -> Iterator[str]:
    """A warning for each expression that has a text constant for an operand, as `pay-svc` has without its quotes."""
    for term in dict.fromkeys(terms_of((rule.head, *rule.atoms, *rule.comparisons))):
        operands = (operand for part in walk([term]) for operand in _operands(part))
        if text := next((each for each in operands if isinstance(each, Constant) and not ratio(each.value)), None):
            if isinstance(term, Operation) and (name := brief(_unspaced(term))) in rule.text:
                yield f"`{name}` is arithmetic on text, which has no result; put a name in quotes: {spell(name)}"
            else:
                cause = f"`{brief(str(term))}` is arithmetic on the text {brief(str(text))}, which has no result"
                yield f"{cause}; put a whole name in quotes, and start a variable with a capital"


def _operands(term: Term) -> tuple[Term, ...]:
    if isinstance(term, Operation):
        return term.left, term.right
    return term.terms if isinstance(term, Aggregate) and term.function in ("sum", "avg") else ()


def _unspaced(term: Term) -> str:
    """The term as it would be written if it were meant as one name."""
    if isinstance(term, Operation):
        return f"{_unspaced(term.left)}{term.operator}{_unspaced(term.right)}"
    return str(term.value if isinstance(term, Constant) else term)


def _fix(before: str, rest: str, expected: set[str], start: str) -> str:
    for pattern, fix in _HABITS:
        if re.match(pattern, rest):
            return fix
    if (name := re.search(r"(?:^|[.\n])\s*([^\W\d]\w*)\s*$", before[-200:])) and rest.startswith((":-", ".")):
        return f"write an atom without terms as `{name[1]}()`"
    nearby = before[-200:] + rest[:200].partition("\n")[0]
    if re.search(r"[\w)] *% *\w+ *[=,.)<>\\!]", nearby):
        return "% starts a comment; write `mod` for a remainder"
    if start == "goal" and rest.startswith(":-"):
        return "ask for the body alone, or install the rule first"
    if "STOP" in expected and "RPAR" not in expected:
        return "end each clause with a period, and separate literals with commas"
    if re.search(r'"[^"\n]*\n[^"]*"$', before[-200:]):
        return "close the quote that opens on an earlier line"
    if "RPAR" in expected and not re.match(r"\.?[ \t]*(?:\n|$)", rest):
        return 'separate terms with commas, and quote text that is not one plain word: "St. Louis"'
    options = [words for terminal, words in _TERMINALS.items() if terminal in expected]
    return f"put {' or '.join(options) or 'a clause such as `p(X) :- q(X).`'} here"
