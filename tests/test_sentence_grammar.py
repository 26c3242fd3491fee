"""Sentences files: what they mean beside hassil's own matcher, and how mistakes are named."""

import re
from pathlib import Path

import hassil
import pytest
import yaml
from hassil.sample import sample_intents
from hypothesis import given
from hypothesis import strategies as st

from slurpfood.enrolment.sentences.document import MOST_BYTES, read_text
from slurpfood.enrolment.sentences.grammar import parse_grammar
from slurpfood.enrolment.sentences.spelling import letters
from slurpfood_prep.errors import InputError

FILE = Path("sentences.yaml")
COFFEE = Path(__file__).parents[1] / "benchmarks" / "coffee_sentences.yaml"
HOME = """\
language: en
intents:
  lights:
    data:
      - sentences:
          - <turn> {state} the {room:area} light[s]
      - sentences: ["all off"]
        slots: {state: off, area: [hall, den], floor: 2}
  dim:
    data:
      - sentences: ["dim (to {level} percent;in the {room})"]
        slots: {room: hall}
  heat:
    data:
      - sentences: ["make it {heat} degrees"]
  alarm:
    data:
      - sentences: ["wake me at {1..12:hour} {0..59:minute}", "wake me in twenty five minutes"]
lists:
  state:
    values: [on, off]
  room:
    values:
      - hall
      - room 2
      - (front|back) porch
      - {in: "(living|sitting) room", out: lounge}
  level:
    range: {from: 0, to: 100, step: 10, multiplier: 0.01}
  heat:
    range: {from: -5, to: 25, fractions: halves}
expansion_rules:
  turn: (turn|switch)
skip_words: [please, could you]
"""


def meaning(text, sentence):
    found = parse_grammar(text, FILE).meaning(sentence)
    return found and (found.intent, dict(found.slots))


def one_template(template, language="en", more=""):
    return (
        f'language: {language}\nintents:\n  go: {{data: [{{sentences: ["{template}"]}}]}}\n{more}'
    )


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("Turn on the hall light.", ("lights", {"state": "on", "area": "hall"})),
        ("Could you switch off the sitting-room lights, please?",
         ("lights", {"state": "off", "area": "lounge"})),
        ("turn on the back porch light", ("lights", {"state": "on", "area": "back porch"})),
        ("turn on the room two light", ("lights", {"state": "on", "area": "room 2"})),
        ("All off!", ("lights", {"state": "off", "area": ("hall", "den"), "floor": 2})),
        ("Dim to 70% in the living room", ("dim", {"level": 0.7, "room": "lounge"})),
        ("dim in the hall to seventy percent", ("dim", {"level": 0.7, "room": "hall"})),
        ("Make it -5°.", ("heat", {"heat": -5})),
        ("make it minus 5 degrees", ("heat", {"heat": -5})),
        ("make it 20.5 degrees", ("heat", {"heat": 20.5})),
        ("make it twenty point five degrees", ("heat", {"heat": 20.5})),
        ("wake me at 1:15", ("alarm", {"hour": 1, "minute": 15})),
        ("wake me at 11.05", ("alarm", {"hour": 11, "minute": 5})),
        ("wake me in 25 minutes", ("alarm", {})),
        ("turn on the garage light", None),
        ("turn on the hall", None),
        ("turn on the hall light tomorrow", None),
        ("dim to 75% in the hall", None),
        ("dim to 70% to 70%", None),
        ("make it 205 degrees", None),
        ("make it 2 5 degrees", None),
        ("make it -20 degrees", None),
        ("please", None),
    ],
)  # fmt: skip
def test_a_sentence_means_the_same_however_it_is_written(sentence, expected):
    assert meaning(HOME, sentence) == expected


@pytest.mark.parametrize(
    ("language", "template", "sentence", "slots"),
    [
        ("zh-CN", "把温度调到{10..30:n}度", "把溫度調到二十三度。", {"n": 23}),
        ("zh", "调到{n}度", "调到-5°", {"n": -5}),
        ("zh", "打开三号灯", "打开3号灯", {}),
        ("ja", "音量を{0..100:n}パーセントに[して]", "音量を５０%にして", {"n": 50}),
        ("th", "เปิดไฟ{1..5:n}ดวง", "เปิดไฟ สาม ดวง", {"n": 3}),
        ("DE", "Straße {1..40:n} Prozent", "STRASSE dreißig %", {"n": 30}),
        ("ar", "اِفْتَح {1..9:n} أبواب", "افتح ٣ ابواب", {"n": 3}),
        ("tr", "ışıkları aç", "Işıkları aç.", {}),
        ("no", "rom {1..9:n}", "Rom fem", {"n": 5}),
        ("yo", "yàrá {1..9:n}", "Yàrá 4", {"n": 4}),  # CLDR cannot count in it
    ],
)
def test_other_languages(language, template, sentence, slots):
    more = "lists: {n: {range: {from: -9, to: 9}}}"
    assert meaning(one_template(template, language, more), sentence) == ("go", slots)


@given(st.text("a É-.,:1٣%語ß"), st.integers(0, 20))
def test_the_letters_of_a_text_begin_with_those_of_its_beginning(text, cut):
    assert letters(text).startswith(letters(text[:cut]))


WORDS = ["red", "blue", "cat", "dog"]
TEMPLATES = st.recursive(
    st.sampled_from([*WORDS, "<rule>", "{pet}"]),
    lambda parts: st.builds(
        str.format, st.sampled_from(["{} {}", "({}|{})", "[{}] {}", "({};{})"]), parts, parts
    ),
    max_leaves=5,
)


@given(TEMPLATES, st.lists(st.lists(st.sampled_from([*WORDS, "fish"]), min_size=1, max_size=4)))
def test_the_graph_holds_just_the_sentences_that_hassil_lists(template, others):
    more = "lists: {pet: {values: [cat, fish]}}\nexpansion_rules: {rule: 'red [dog]'}"
    text = one_template(template, more=more)
    grammar, intents = parse_grammar(text, FILE), hassil.Intents.from_dict(yaml.safe_load(text))
    listed = {" ".join(sentence.split()) for _, sentence in sample_intents(intents)}
    for sentence in listed | set(map(" ".join, others)):
        assert bool(grammar.meaning(sentence)) == (sentence in listed)


def test_millions_of_sentences_make_a_small_graph():
    grammar = parse_grammar(read_text(COFFEE), COFFEE)
    order = grammar.meaning("I'd like a dark roast, 12-ounce Latte with a bit of soy milk.")
    assert dict(order.slots) == {
        "roast": "dark roast",
        "size": "twelve ounce",
        "coffeeDrink": "latte",
        "milkAmount": "a bit of soy milk",
    }
    assert grammar.graph.size < 3000


def test_the_earlier_of_two_templates_wins():
    text = one_template("(stop|halt) [it]") + '  other: {data: [{sentences: ["stop"]}]}'
    assert meaning(text, "stop") == ("go", {})


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("{room:area}", "{rooms}", 6, "no list named 'rooms'"),
        ("<turn> {", "<trun> {", 6, "no rule named 'trun'"),
        ("light[s]", "light[s", 6, "bracket"),
        ("light[s]", "lights]", 6, "bracket"),
        ("light[s]", "light) (s", 6, "bracket"),
        ("light[s]", "light {}", 6, "bracket"),
        ("- <turn>", "- [please] <turn>", 6, "needs quotes"),
        ("- <turn> {state} the {room:area} light[s]", "- [please]", 6, "needs quotes"),
        ('"all off"', '"[all] [off]"', 7, "with no words"),
        ("slots: {room", "slot: {room", 12, "`slot` is not a key"),
        ("slots: {room", "requires_context: {room", 12, "`requires_context` is not supported"),
        ("  heat:\n    data", "  dim:\n    data", 13, "`dim` is given twice"),
        ("{1..12:hour}", "{1..99999999:hour}", 18, "limit is 10,001"),
        ("{1..12:hour}", "(a;b;c;d;e;f;g;h;i)", 18, "limit is 8"),
        ("values: [on, off]", "wildcard: true", 21, "`wildcard`, which is not supported"),
        ("values: [on, off]", "values: on", 21, "must be a list"),
        ("- hall\n", "- the {room}\n", 24, "list inside a list"),
        ("- hall\n", "- '[hall]'\n", 24, "with no words"),
        ("to: 100", "to: many", 29, "must be a whole number"),
        ("to: 100", "to: -1", 29, "must rise"),
        ("halves", "thirds", 31, "halves or tenths"),
        ("(turn|switch)", "(turn|<turn>)", 33, "part of itself"),
        ("  turn: (", "\tturn: (", 33, "not valid YAML"),
        ("language: en\n", "", 1, "lacks `language`"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, line, cause):
    with pytest.raises(InputError, match=f"sentences.yaml: line {line}: .*{re.escape(cause)}"):
        parse_grammar(HOME.replace(old, new, 1), FILE)


@pytest.mark.parametrize("template", ["<r40>", "{doubled}", "{wordings}"])
def test_a_vast_grammar_is_refused_without_being_written_out(template):
    rules = "".join(f"  r{n + 1}: <r{n}> <r{n}>\n" for n in range(40))
    lists = f"lists: {{doubled: {{values: [<r40>]}}, wordings: {{values: [{'(a|b)' * 40}]}}}}"
    with pytest.raises(InputError, match=r"limit of 1,000,000 letters|over 10,000 wordings"):
        parse_grammar(
            one_template(template, more=f"{lists}\nexpansion_rules:\n  r0: a\n{rules}"), FILE
        )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / FILE).write_text(HOME, encoding, newline="\r\n")
    assert meaning(read_text(tmp_path / FILE), "wake me in 25 minutes") == ("alarm", {})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"# nothing", "is empty"),
        (b"\nlanguage: caf\xe9", "line 2 is not UTF-8"),
        (b"#" * (MOST_BYTES + 1), "too large"),
        (b"- " * 2000, "nested too deeply"),
    ],
    ids=range(4),
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, content, cause):
    (tmp_path / FILE).write_bytes(content)
    with pytest.raises(InputError, match=f"sentences.yaml: .*{cause}"):
        parse_grammar(read_text(tmp_path / FILE), FILE)


@pytest.mark.parametrize(("out", "room"), [("null", "sitting room"), ('"null"', "null")])
def test_an_out_of_null_gives_the_words_that_were_said_as_in_hassil(out, room):
    text = HOME.replace("out: lounge", f"out: {out}")
    assert meaning(text, "turn on the sitting room light")[1]["area"] == room
