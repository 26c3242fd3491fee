"""hassil's templates with their rules put in, checked and measured before anything is built."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, permutations
from typing import Any, NamedTuple

from hassil import expression as syntax
from hassil.parse_expression import parse_sentence
from hassil.parser import ParseError

from slurpfood.enrolment.sentences.document import Part, named_in
from slurpfood.enrolment.sentences.ranges import checked_range
from slurpfood.enrolment.sentences.spelling import letters

MOST_PERMUTED = 8
VAST = 10**12  # a count stops here, as a few rules can square it many times over


class Template(NamedTuple):
    """An expression that names no rule, and what it would take to lay it in a graph."""

    expression: syntax.Expression
    letters: int = 1
    wordings: int = 1
    can_be_silent: bool = False
    has_list: bool = False


@dataclass
class Scope:
    """The lists and rules that a template can name."""

    lists: dict[str, Part] = field(default_factory=dict)
    rules: dict[str, Part] = field(default_factory=dict)
    _templates: dict[Part, Template | None] = field(default_factory=dict)  # None until it is whole

    def with_those_of(self, block: dict[str, Part]) -> "Scope":
        lists, rules = named_in(block, "lists"), named_in(block, "expansion_rules")
        return Scope(self.lists | lists, self.rules | rules) if lists or rules else self

    def template(self, part: Part) -> Template:
        if part not in self._templates:
            self._templates[part] = None
            self._templates[part] = self._resolved(_parsed(part), part)
        return self._templates[part] or part.fail(f"the rule {part.name} is part of itself")

    def _resolved(self, expression: syntax.Expression, part: Part) -> Template:
        match expression:
            case syntax.TextChunk(text):
                return Template(expression, len(text) + 1, can_be_silent=not letters(text))
            case syntax.RuleReference(name):
                return self.template(_find(name, self.rules, "rule", part))
            case syntax.ListReference(name):
                if bounds := expression.get_inline_range():
                    checked_range(part, *bounds)
                else:
                    _find(name, self.lists, "list", part)
                return Template(expression, has_list=True)
            case syntax.Sequence(items):
                items = list(_with_texts_joined(items))
            case syntax.Permutation(items) if len(items) > MOST_PERMUTED:
                part.fail(
                    f"{len(items)} parts may come in any order. The limit is {MOST_PERMUTED}."
                )
            case syntax.Group(items):
                pass
        return _group(type(expression), [self._resolved(item, part) for item in items])


def wordings(items: Sequence[syntax.Expression]) -> Iterator[str]:
    """Every way to say these in a row. They name no rule or list.

    >>> list(wordings([parse_sentence("(front|back) door[s]").expression]))
    ['front doors', 'front door', 'back doors', 'back door']
    """
    match items:
        case []:
            yield ""
        case [syntax.TextChunk(text), *rest]:
            yield from (text + tail for tail in wordings(rest))
        case [syntax.Sequence(parts), *rest]:
            yield from wordings([*parts, *rest])
        case [syntax.Alternative(choices), *rest]:
            for choice in choices:
                yield from wordings([choice, *rest])
        case [syntax.Permutation(parts), *rest]:
            for order in permutations(parts):
                yield from wordings([*order, *rest])


def _group(kind: Any, parts: list[Template]) -> Template:
    size, counts = sum(part.letters for part in parts), [part.wordings for part in parts]
    count, silent = math.prod(counts), [part.can_be_silent for part in parts]
    if kind is syntax.Alternative:
        count = sum(counts)
    elif kind is syntax.Permutation:  # a part is laid after each subset of the others
        size, count = size * 2 ** (len(parts) - 1), count * math.factorial(len(parts))
    return Template(
        kind([part.expression for part in parts]),
        letters=size + 1,
        wordings=min(count, VAST),
        can_be_silent=any(silent) if kind is syntax.Alternative else all(silent),
        has_list=any(part.has_list for part in parts),
    )


def _parsed(part: Part) -> syntax.Expression:
    try:
        return parse_sentence(part.text()).expression
    except (ParseError, AssertionError):
        part.fail(f"a bracket is empty or has no partner in {part.text()!r}")


def _find(name: str, named: dict[str, Part], kind: str, user: Part) -> Part:
    if name not in named:
        user.fail(
            f"there is no {kind} named {name!r}. The {kind}s are: {', '.join(named) or 'none'}"
        )
    return named[name]


def _with_texts_joined(items: list[syntax.Expression]) -> Iterator[syntax.Expression]:
    """hassil parts words, but "twenty five" is one number."""
    for is_text, run in groupby(items, lambda item: isinstance(item, syntax.TextChunk)):
        chunks: list[Any] = list(run)
        yield from [syntax.TextChunk("".join(c.text for c in chunks))] if is_text else chunks
