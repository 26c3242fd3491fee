"""Every sentence of a grammar, as paths of letters through a graph. None is ever written out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from slurpfood.enrolment.sentences.spelling import POINT

START, SKIP_WORDS = 0, 1

Filled = tuple[tuple[str, Any], ...]  # slots and their values


class Meaning(NamedTuple):
    intent: str
    slots: Filled


class Call(NamedTuple):
    """A way through a list, which is kept once however many templates name it."""

    start: int
    slot: str | None
    then: int


class Position(NamedTuple):
    """How far one reading of a text has come."""

    node: int
    calls: tuple[Call, ...] = ()  # those that it is inside
    slots: Filled = ()


class Graph:
    """Nodes are numbers. No arc is added into a node once it exists, so paths share beginnings.

    Attributes
    ----------
    values : dict
        By node, the value of the list entry or skip word that ends there.
    meanings : dict
        By node, the intent and the fixed slots of the template that ends there.
    """

    def __init__(self) -> None:
        self.size = 2
        self.arcs: dict[int, dict[str, int]] = defaultdict(dict)
        self.jumps: dict[int, list[int]] = defaultdict(list)
        self.calls: dict[int, list[Call]] = defaultdict(list)
        self.values: dict[int, Any] = {}
        self.meanings: dict[int, Meaning] = {}
        self._joins: dict[tuple[int, ...], int] = {}

    @property
    def has_skip_words(self) -> bool:
        return SKIP_WORDS in self.arcs

    def new_node(self) -> int:
        self.size += 1
        return self.size - 1

    def spell(self, node: int, letters: str) -> int:
        """The node that these letters lead to."""
        for letter in letters:
            if letter not in self.arcs[node]:
                self.arcs[node][letter] = self.new_node()
            node = self.arcs[node][letter]
        return node

    def join(self, nodes: Iterable[int]) -> int:
        """A node that each of these leads to."""
        distinct = tuple(dict.fromkeys(nodes))
        if len(distinct) == 1:
            return distinct[0]
        if distinct not in self._joins:
            self._joins[distinct] = self.new_node()
            for node in distinct:
                self.jumps[node].append(self._joins[distinct])
        return self._joins[distinct]

    def end_sentence(self, node: int, meaning: Meaning) -> None:
        """At a node of its own, so that sentences' ends are numbered in the file's order."""
        end = self.new_node()
        self.jumps[node].append(end)
        self.meanings[end] = meaning

    def call(self, node: int, start: int, slot: str | None) -> int:
        """The node that follows any entry of the list at `start`."""
        for call in self.calls[node]:
            if (call.start, call.slot) == (start, slot):
                return call.then
        self.calls[node].append(Call(start, slot, self.new_node()))
        return self.calls[node][-1].then


class Prefix:
    """The beginning of a sentence: every position that its letters can have led to.

    Attributes
    ----------
    meaning : Meaning or None
        If it is a whole sentence. Of two templates that fit, the earlier wins.
    next_letters : dict
        Where each letter that may follow leads.
    """

    def __init__(self, graph: Graph, positions: Iterable[Position] = (Position(START),)) -> None:
        self._graph, self._longer = graph, dict[str, Prefix]()
        self.next_letters: dict[str, list[Position]] = defaultdict(list)
        reached = list(self._closure(positions))
        for position in reached:
            for letter, node in graph.arcs.get(position.node, {}).items():
                self.next_letters[letter].append(position._replace(node=node))
        self.next_letters[POINT] += reached  # 7.30 may be two numbers
        ends = [position for position in reached if position.node in graph.meanings]
        self.meaning = self._meaning(min(ends, key=lambda end: end.node)) if ends else None

    def extended(self, letters: str) -> "Prefix | None":
        """The prefix with these letters after it, unless no sentence goes on so."""
        prefix = self
        for letter in letters:
            if letter not in prefix.next_letters:
                return None
            if letter not in prefix._longer:
                prefix._longer[letter] = Prefix(self._graph, prefix.next_letters[letter])
            prefix = prefix._longer[letter]
        return prefix

    def _closure(self, positions: Iterable[Position]) -> Iterator[Position]:
        """With all that they lead to in silence. Of readings that meet, the first is kept."""
        waiting, seen = list(positions)[::-1], set()
        while waiting:
            position = waiting.pop()
            if (place := (position.node, position.calls)) not in seen:
                seen.add(place)
                yield position
                waiting += list(self._silent_steps(position))[::-1]

    def _silent_steps(self, position: Position) -> Iterator[Position]:
        graph, (node, calls, slots) = self._graph, position
        for joined in graph.jumps.get(node, ()):
            yield Position(joined, calls, slots)
        for call in graph.calls.get(node, ()):
            yield Position(call.start, (*calls, call), slots)
        if node in graph.values:
            _, slot, then = calls[-1]
            yield Position(
                then, calls[:-1], (*slots, (slot, graph.values[node])) if slot else slots
            )
        if graph.has_skip_words and not (calls and calls[-1].start == SKIP_WORDS):
            yield Position(SKIP_WORDS, (*calls, Call(SKIP_WORDS, None, node)), slots)

    def _meaning(self, end: Position) -> Meaning:
        intent, fixed = self._graph.meanings[end.node]
        return Meaning(intent, tuple((dict(fixed) | dict(end.slots)).items()))
