"""A sentences file in hassil's format, made into a graph."""

import re
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any

from hassil import expression as syntax
from hassil.intents import RangeSlotList
from hassil.util import is_template

from slurpfood.enrolment.sentences.document import Part, named_in
from slurpfood.enrolment.sentences.graph import SKIP_WORDS, START, Graph, Meaning, Prefix
from slurpfood.enrolment.sentences.numbers import language_code, number_spellings, respellings
from slurpfood.enrolment.sentences.ranges import described_range
from slurpfood.enrolment.sentences.spelling import letters
from slurpfood.enrolment.sentences.templates import Scope, Template, wordings
from slurpfood_prep.errors import InputError
from slurpfood_prep.words import UNSPACED

MOST_LETTERS = 1_000_000  # with each rule counted wherever it is used, and each list once
MOST_WORDINGS = 10_000  # of one value that has no `out`
MOST_WORDS_IN_NUMBER = 6
# A character of a script without spaces, a number, or a word.
WORD = re.compile(rf"[{UNSPACED}]|(?:(?<![^\s{UNSPACED}])-)?\d+(?:[.,]\d+)*|[^\s\d{UNSPACED}-]+")

SHARED_KEYS = ("lists", "expansion_rules", "settings")
# These mean something only to Home Assistant, and change nothing that is heard.
IDLE_KEYS = ("response", "metadata", "inferred_domain", "name_domains")
UNSUPPORTED_KEYS = ("requires_context", "excludes_context", "required_keywords")
ENTRY_KEYS = ("out", "context", "metadata")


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


class _Compiler:
    """Each `_add` method lays paths from a node, and returns the node where they end."""

    def __init__(self, grammar: Grammar) -> None:
        self.grammar, self.graph = grammar, grammar.graph
        self.language = language_code(grammar.language.text())
        self.slots: set[str] = set()  # of the intent at hand
        self.letters_left = MOST_LETTERS
        self.list_starts: dict[Part | str, int] = {}

    def compile(self, top: dict[str, Part]) -> Grammar:
        scope = Scope().with_those_of(top)
        for word in top["skip_words"].items() if "skip_words" in top else ():
            if letters(word.text()):
                self.graph.values[self._add_text(word.text(), SKIP_WORDS)] = None
        for intent, part in top["intents"].fields().items():
            self.slots = self.grammar.slots[intent] = set()
            for block in part.fields(["data"], [])["data"].items():
                self._add_block(intent, block, scope)
        if not self.grammar.slots:
            top["intents"].fail("`intents` is empty")
        return self.grammar

    def _add_block(self, intent: str, part: Part, scope: Scope) -> None:
        block = part.fields(["sentences"], ["slots", *SHARED_KEYS, *IDLE_KEYS, *UNSUPPORTED_KEYS])
        for key in UNSUPPORTED_KEYS:
            if key in block:
                block[key].fail(f"`{key}` is not supported. Use a list of its own for each case.")
        fixed = {slot: value.value() for slot, value in named_in(block, "slots").items()}
        self.slots.update(fixed)
        scope = scope.with_those_of(block)
        for sentence in block["sentences"].items():
            template = self._admitted(scope.template(sentence), sentence)
            end = self._add(template.expression, START, scope, sentence)
            self.graph.end_sentence(end, Meaning(intent, tuple(fixed.items())))

    def _add(self, expression: syntax.Expression, node: int, scope: Scope, part: Part) -> int:
        match expression:
            case syntax.TextChunk(text):
                return self._add_text(text, node)
            case syntax.Sequence(items):
                for item in items:
                    node = self._add(item, node, scope, part)
                return node
            case syntax.Alternative(items):
                return self.graph.join([self._add(item, node, scope, part) for item in items])
            case syntax.Permutation(items):
                return self._add_permutation(items, node, scope, part)
        assert isinstance(expression, syntax.ListReference)
        slot = None if expression.is_capture else expression.slot_name
        self.slots.update([slot] if slot else [])
        return self.graph.call(node, self._list_start(expression, scope, part), slot)

    def _add_text(self, text: str, node: int) -> int:
        """As typed, and with any number or unit in it written the other way."""
        words, others = list(map(letters, WORD.findall(text))), respellings(self.language)
        after = [node]
        for end, word in enumerate(words, 1):
            ways = [self.graph.spell(after[-1], word)]
            for start in range(max(end - MOST_WORDS_IN_NUMBER, 0), end):
                for other in sorted(others.get("".join(words[start:end]), ())):
                    ways.append(self.graph.spell(after[start], other))
            after.append(self.graph.join(ways))
        return after[-1]

    def _add_permutation(
        self, items: list[syntax.Expression], node: int, scope: Scope, part: Part
    ) -> int:
        """A node for each subset that has been said, which is far fewer than each order."""
        after, everything = {frozenset[int](): node}, range(len(items))
        for count in everything:
            for said in map(frozenset, combinations(everything, count + 1)):
                ends = [self._add(items[last], after[said - {last}], scope, part) for last in said]
                after[said] = self.graph.join(ends)
        return after[frozenset(everything)]

    def _list_start(self, reference: syntax.ListReference, scope: Scope, part: Part) -> int:
        name, bounds = reference.list_name, reference.get_inline_range()
        key = name if bounds else scope.lists[name]
        if key not in self.list_starts:
            start = self.list_starts[key] = self.graph.new_node()
            if bounds:
                self._lay_numbers(RangeSlotList(name, *bounds), start, part)
            else:
                self._lay_list(scope.lists[name], start, scope)
        return self.list_starts[key]

    def _lay_list(self, part: Part, start: int, scope: Scope) -> None:
        kinds = part.fields([], ["values", "range", "wildcard"])
        if "values" in kinds:
            for entry in kinds["values"].items():
                for end, value in self._entry_ends(entry, start, scope).items():
                    self.graph.values.setdefault(end, value)
        elif "range" in kinds:
            self._lay_numbers(described_range(kinds["range"]), start, kinds["range"])
        elif "wildcard" in kinds:
            part.fail(f"{part.name} is a `wildcard`, which is not supported. List its values.")
        else:
            part.fail(f"{part.name} needs `values` or a `range`")

    def _entry_ends(self, entry: Part, start: int, scope: Scope) -> dict[int, Any]:
        """Lay one of a list's values, and give the value at each node where it ends."""
        keys = {"in": entry} if entry.is_text else entry.fields(["in"], ENTRY_KEYS)
        said, text = keys["in"], keys["in"].text()
        plain = Template(syntax.TextChunk(text), len(text), can_be_silent=not letters(text))
        template = self._admitted(scope.template(said) if is_template(text) else plain, said)
        if template.has_list:
            said.fail("a list inside a list's value is not supported")
        if "out" in keys or template is plain:
            return {
                self._add(template.expression, start, scope, said): keys.get("out", said).value()
            }
        # The value is the words that were said, so each wording needs an end of its own.
        if template.wordings > MOST_WORDINGS:
            said.fail(f"a value with over {MOST_WORDINGS:,} wordings needs an `out`")
        ends = {}
        for wording in wordings([template.expression]):
            self._spend(len(wording), said)
            ends[self._add_text(wording, start)] = " ".join(wording.split())
        return ends

    def _lay_numbers(self, numbers: RangeSlotList, start: int, part: Part) -> None:
        language = numbers.words_language or self.language
        for number in numbers.get_numbers():
            value = number if numbers.multiplier is None else round(number * numbers.multiplier, 9)
            for spelling in sorted(number_spellings(number, language)):
                self._spend(len(spelling), part)
                self.graph.values.setdefault(self.graph.spell(start, spelling), value)

    def _admitted(self, template: Template, part: Part) -> Template:
        if template.can_be_silent:
            part.fail(f"{part.text()!r} can be said with no words")
        self._spend(template.letters, part)
        return template

    def _spend(self, count: int, part: Part) -> None:
        self.letters_left -= count
        if self.letters_left < 0:
            part.fail(f"the grammar grows past its limit of {MOST_LETTERS:,} letters here")
