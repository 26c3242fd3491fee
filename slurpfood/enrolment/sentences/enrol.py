"""From a sentences file to a model folder."""

from collections.abc import Sequence
from pathlib import Path

from slurpfood.enrolment.sentences.document import Part, read_text
from slurpfood.enrolment.sentences.grammar import Grammar, parse_grammar
from slurpfood.enrolment.sentences.numbers import language_code

RECOGNISERS = ("openai/whisper-base", "openai/whisper-small")
WHISPER_CODES = {"nb": "no", "fil": "tl", "jv": "jw", "yue": "zh"}  # where they are not CLDR's
MODEL_CARD = """\
# Spoken command recogniser

Made by `slurpfood enroll` from the sentences in grammar.yaml, on {recognisers}, whose licences
apply to it. To change the sentences, edit a copy of that file and enroll it.

    slurpfood predict THIS_FOLDER recording.wav

```
{summary}
```
"""


def enrol_sentences(file: Path, folder: Path, recognisers: Sequence[str] | None = None) -> str:
    """Write the model, and say what it understands."""
    grammar = parse_grammar(read_text(file), file)
    language = _whisper_language(grammar.language)

    # These take seconds to import, and a mistake in the file should not wait for them.
    from slurpfood.encoders.meaning.transcriber import Transcriber
    from slurpfood.enrolment.sentences.model import SentenceModel
    from slurpfood.models.folder import check_replaceable

    check_replaceable(folder)
    recognisers = recognisers or RECOGNISERS
    transcribers = [Transcriber.from_source(source, language, beams=1) for source in recognisers]
    names, summary = " and ".join(Path(source).name for source in recognisers), _summary(grammar)
    card = MODEL_CARD.format(recognisers=names, summary=summary)
    SentenceModel(grammar, transcribers).save(folder, card)
    return summary


def _whisper_language(part: Part) -> str:
    from transformers.models.whisper.tokenization_whisper import LANGUAGES

    code = language_code(part.text()).partition("-")[0]
    if (code := WHISPER_CODES.get(code, code)) not in LANGUAGES:
        part.fail(f"Whisper has no language {part.text()!r}, only {', '.join(sorted(LANGUAGES))}")
    return code


def _summary(grammar: Grammar) -> str:
    lines = [
        f"  {intent}: {', '.join(sorted(slots)) or 'no slots'}"
        for intent, slots in grammar.slots.items()
    ]
    return "\n".join([f"It listens in {grammar.language.text()} for:", *lines])
