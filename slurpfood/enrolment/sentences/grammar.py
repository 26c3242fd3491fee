"""A sentences file in hassil's format, checked and made into a graph."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, groupby, permutations
from pathlib import Path
from typing import Any, NamedTuple

from hassil import expression as syntax
from hassil.intents import RangeFractionType, RangeSlotList
from hassil.parse_expression import parse_sentence
from hassil.parser import ParseError
from hassil.util import is_template

from slurpfood.enrolment.sentences.document import Part
from slurpfood.enrolment.sentences.graph import SKIP_WORDS, START, Graph, Meaning, Prefix
from slurpfood.enrolment.sentences.numbers import number_spellings, respellings
from slurpfood.enrolment.sentences.spelling import letters
from slurpfood_prep.errors import InputError

MOST_LETTERS = 1_000_000  # with each rule counted wherever it is used, and each list once
MOST_IN_RANGE = 10_001
MOST_PERMUTED = 8
MOST_WORDS_IN_NUMBER = 6
# A word or, in a script without spaces, a character.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff"
WORD = re.compile(rf"[{UNSPACED}]|(?:(?<!\S)-)?\d+(?:[.,]\d+)*|[^\s\d{UNSPACED}-]+")

SHARED_KEYS = ("lists", "expansion_rules", "settings")
# These mean something only to Home Assistant, and change nothing that is heard.
IDLE_KEYS = ("response", "metadata", "inferred_domain", "name_domains")
UNSUPPORTED_KEYS = ("requires_context", "excludes_context", "required_keywords")
ENTRY_KEYS = ("out", "context", "metadata")
RANGE_KEYS = ("step", "fractions", "multiplier", "words_language", "type", "digits", "words")


@dataclass
class Grammar:
    """What a sentences file says.

    Attributes
    ----------
    text : str
        The file itself, which is what a model keeps.
    language : Part
        Its language code, such as `pt-BR`.
    slots : dict
        The names of each intent's slots.
    """

    text: str
    language: Part
    graph: Graph = field(default_factory=Graph)
    slots: dict[str, set[str]] = field(default_factory=dict)

    def meaning(self, sentence: str) -> Meaning | None:
        """What a written sentence means, if it is one of the grammar's."""
        prefix = Prefix(self.graph).extended(letters(sentence))
        return prefix.meaning if prefix else None


def parse_grammar(text: str, file: Path) -> Grammar:
    """The grammar in the text of a file, or an `InputError` that names the line at fault."""
    try:
        top = Part.parse(text, file).fields(
            ["language", "intents"], [*SHARED_KEYS, "skip_words", "responses"]
        )
        return _Compiler(Grammar(text, top["language"])).compile(top)
    except RecursionError as error:
        raise InputError(f"{file}: its brackets or rules are nested too deeply") from error


class _Scope(NamedTuple):
    """The lists and rules that a template can name, and the parts that it is inside."""

    lists: dict[str, Part] | None  # None inside a list's value
    rules: dict[str, Part]
    inside: tuple[Part, ...] = ()

    @property
    def part(self) -> Part:
        return self.inside[-1]

    def with_those_of(self, block: dict[str, Part]) -> "_Scope":
        lists, rules = (_named(block, key) for key in ("lists", "expansion_rules"))
        return _Scope((self.lists or {}) | lists, self.rules | rules)


class _Compiler:
    """Each `_add` method lays paths from a node, and returns the node where they end."""

    def __init__(self, grammar: Grammar) -> None:
        self.grammar, self.graph = grammar, grammar.graph
        self.language = language_code(grammar.language.text())
        self.slots: set[str] = set()
        self.letters_left = MOST_LETTERS
        self.parsed: dict[Part, syntax.Expression] = {}
        self.list_starts: dict[Part | str, int] = {}

    def compile(self, top: dict[str, Part]) -> Grammar:
        scope = _Scope({}, {}).with_those_of(top)
        for word in top["skip_words"].items() if "skip_words" in top else ():
            if letters(word.text()):
                self.graph.values[self._add_text(word.text(), SKIP_WORDS, word)] = None
        for intent, part in top["intents"].fields().items():
            self.slots = self.grammar.slots[intent] = set()
            for block in part.fields(["data"], [])["data"].items():
                self._add_block(intent, block, scope)
        if not self.grammar.slots:
            top["intents"].fail("`intents` is empty")
        return self.grammar

    def _add_block(self, intent: str, part: Part, scope: _Scope) -> None:
        block = part.fields(["sentences"], ["slots", *SHARED_KEYS, *IDLE_KEYS, *UNSUPPORTED_KEYS])
        for key in UNSUPPORTED_KEYS:
            if key in block:
                block[key].fail(f"`{key}` is not supported. Use a list of its own for each case.")
        fixed = {slot: value.value() for slot, value in _named(block, "slots").items()}
        self.slots.update(fixed)
        scope = scope.with_those_of(block)
        for template in block["sentences"].items():
            end = self._add_template(template, START, scope)
            self._refuse_if_wordless(template, scope)
            self.graph.end_sentence(end, Meaning(intent, tuple(fixed.items())))

    def _add_template(self, part: Part, node: int, scope: _Scope) -> int:
        if part in scope.inside:
            part.fail(f"the rule {part.name} is part of itself")
        return self._add(self._parse(part), node, scope._replace(inside=(*scope.inside, part)))

    def _add(self, expression: syntax.Expression, node: int, scope: _Scope) -> int:
        self._spend(1, scope.inside[0])
        match expression:
            case syntax.TextChunk(text):
                return self._add_text(text, node, scope.inside[0])
            case syntax.Sequence(items):
                for item in _with_texts_joined(items):
                    node = self._add(item, node, scope)
                return node
            case syntax.Alternative(items):
                return self.graph.join([self._add(item, node, scope) for item in items])
            case syntax.Permutation(items):
                return self._add_permutation(items, node, scope)
            case syntax.RuleReference(name):
                return self._add_template(_find(name, scope.rules, "rule", scope.part), node, scope)
        assert isinstance(expression, syntax.ListReference)
        slot = None if expression.is_capture else expression.slot_name
        self.slots.update([slot] if slot else [])
        return self.graph.call(node, self._list_start(expression, scope), slot)

    def _add_text(self, text: str, node: int, part: Part) -> int:
        """As typed, and with any number or unit in it written the other way."""
        words, others = list(map(letters, WORD.findall(text))), respellings(self.language)
        self._spend(len(text), part)
        after = [node]
        for end, word in enumerate(words, 1):
            ways = [self.graph.spell(after[-1], word)]
            for start in range(max(end - MOST_WORDS_IN_NUMBER, 0), end):
                for other in sorted(others.get("".join(words[start:end]), ())):
                    self._spend(len(other), part)
                    ways.append(self.graph.spell(after[start], other))
            after.append(self.graph.join(ways))
        return after[-1]

    def _add_permutation(self, items: list[syntax.Expression], node: int, scope: _Scope) -> int:
        """A node for each subset that has been said, which is far fewer than each order."""
        if len(items) > MOST_PERMUTED:
            scope.part.fail(f"a permutation has {len(items)} parts. The limit is {MOST_PERMUTED}.")
        after, everything = {frozenset[int](): node}, range(len(items))
        for count in everything:
            for said in map(frozenset, combinations(everything, count + 1)):
                ends = [self._add(items[last], after[said - {last}], scope) for last in said]
                after[said] = self.graph.join(ends)
        return after[frozenset(everything)]

    def _list_start(self, reference: syntax.ListReference, scope: _Scope) -> int:
        if scope.lists is None:
            scope.part.fail(f"a list inside a list's value is not supported: {reference.list_name}")
        name, bounds = reference.list_name, reference.get_inline_range()
        key = name if bounds else _find(name, scope.lists, "list", scope.part)
        if key not in self.list_starts:
            start = self.list_starts[key] = self.graph.new_node()
            if isinstance(key, Part):
                self._add_list(key, start, scope)
            elif bounds:
                self._add_numbers(_range(scope.part, *bounds), start, scope.part)
        return self.list_starts[key]

    def _add_list(self, part: Part, start: int, scope: _Scope) -> None:
        kinds = part.fields([], ["values", "range", "wildcard"])
        if "values" in kinds:
            for entry in kinds["values"].items():
                self._add_entry(entry, start, scope)
        elif "range" in kinds:
            self._add_numbers(_described_range(kinds["range"]), start, kinds["range"])
        elif "wildcard" in kinds:
            part.fail(f"{part.name} is a `wildcard`, which is not supported. List its values.")
        else:
            part.fail(f"{part.name} needs `values` or a `range`")

    def _add_entry(self, entry: Part, start: int, scope: _Scope) -> None:
        keys = {"in": entry} if entry.is_text else entry.fields(["in"], ENTRY_KEYS)
        said, scope = keys["in"], _Scope(None, scope.rules)
        if not is_template(said.text()):
            ends = {self._add_text(said.text(), start, said): keys.get("out", said).value()}
        elif "out" in keys:
            ends = {self._add_template(said, start, scope): keys["out"].value()}
        else:  # the value is the words that were said, so each wording needs its own end
            self._add_template(said, self.graph.new_node(), scope)  # only to check it
            wordings = self._wordings([self._parse(said)], scope)
            ends = {self._add_text(text, start, said): " ".join(text.split()) for text in wordings}
        self._refuse_if_wordless(said, scope)
        for end, value in ends.items():
            self.graph.values.setdefault(end, value)

    def _wordings(self, items: list[syntax.Expression], scope: _Scope) -> Iterator[str]:
        """One at a time, so that the limit on letters stops a vast number of them."""
        match items:
            case []:
                yield ""
            case [syntax.TextChunk(text), *rest]:
                yield from (text + tail for tail in self._wordings(rest, scope))
            case [syntax.Sequence(parts), *rest]:
                yield from self._wordings([*parts, *rest], scope)
            case [syntax.Alternative(choices), *rest]:
                for choice in choices:
                    yield from self._wordings([choice, *rest], scope)
            case [syntax.Permutation(parts), *rest]:
                for order in permutations(parts):
                    yield from self._wordings([*order, *rest], scope)
            case [syntax.RuleReference(name), *rest]:
                yield from self._wordings([self._parse(scope.rules[name]), *rest], scope)

    def _add_numbers(self, numbers: RangeSlotList, start: int, part: Part) -> None:
        for number in numbers.get_numbers():
            value = number if numbers.multiplier is None else round(number * numbers.multiplier, 9)
            for spelling in sorted(
                number_spellings(number, numbers.words_language or self.language)
            ):
                self._spend(len(spelling), part)
                self.graph.values.setdefault(self.graph.spell(start, spelling), value)

    def _refuse_if_wordless(self, part: Part, scope: _Scope) -> None:
        def can_be_silent(expression: syntax.Expression) -> bool:
            match expression:
                case syntax.TextChunk(text):
                    return not letters(text)
                case syntax.Alternative(items):
                    return any(map(can_be_silent, items))
                case syntax.Group(items):
                    return all(map(can_be_silent, items))
                case syntax.RuleReference(name):
                    return can_be_silent(self._parse(scope.rules[name]))
            return False

        if can_be_silent(self._parse(part)):
            part.fail(f"{part.text()!r} can be said with no words")

    def _parse(self, part: Part) -> syntax.Expression:
        if part not in self.parsed:
            try:
                self.parsed[part] = parse_sentence(part.text()).expression
            except (ParseError, AssertionError):
                part.fail(f"a bracket is empty or has no partner in {part.text()!r}")
        return self.parsed[part]

    def _spend(self, count: int, part: Part) -> None:
        self.letters_left -= count
        if self.letters_left < 0:
            part.fail(f"the grammar grows past its limit of {MOST_LETTERS:,} letters here")


def language_code(typed: str) -> str:
    """As CLDR spells it.

    >>> language_code("PT_br")
    'pt-BR'
    """
    language, *rest = re.split("[-_]", typed)
    return "-".join([language.lower(), *(p.upper() if len(p) == 2 else p.title() for p in rest)])


def _named(block: dict[str, Part], key: str) -> dict[str, Part]:
    return block[key].fields() if key in block else {}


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


def _described_range(part: Part) -> RangeSlotList:
    keys = part.fields(["from", "to"], RANGE_KEYS)
    numbers = _range(
        part, *(keys[k].number(whole=True) for k in ("from", "to", "step") if k in keys)
    )
    if fractions := keys.get("fractions"):
        if fractions.text() not in list(RangeFractionType):
            fractions.fail(f"`fractions` must be halves or tenths, not {fractions.text()!r}")
        numbers.fraction_type = RangeFractionType(fractions.text())
    if "multiplier" in keys:
        numbers.multiplier = keys["multiplier"].number()
    if "words_language" in keys:
        numbers.words_language = language_code(keys["words_language"].text())
    return numbers


def _range(part: Part, start: int, stop: int, step: int = 1) -> RangeSlotList:
    if start > stop or step < 1:
        part.fail(f"a range must rise, but goes from {start} to {stop} in steps of {step}")
    if (count := (stop - start) // step + 1) > MOST_IN_RANGE:
        part.fail(f"a range has {count:,} numbers. The limit is {MOST_IN_RANGE:,}.")
    return RangeSlotList(None, start, stop, step)
