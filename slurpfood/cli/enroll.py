"""`slurpfood enroll`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from slurpfood_prep.errors import InputError, refuse

MODEL_CARD = """\
# Spoken command recogniser

Made by `slurpfood enroll`, on the `{encoder}` encoder, whose licence applies to it.

    slurpfood predict THIS_FOLDER recording.wav

It holds no audio, but it does hold features of every recording, from which a speaker might be
recognised. Share it only as you would share the recordings.

```
{advice}
```
"""


def enroll(
    folder: Annotated[
        Path,
        typer.Argument(
            help="Recordings in FOLDER/speaker/command/, long sessions, or typed SENTENCES.yaml."
        ),
    ],
    model: Annotated[Path, typer.Argument(help="The folder to write the recogniser to.")],
    always_answer: Annotated[
        bool, typer.Option("--always_answer", help='Guess where it would say "not understood".')
    ] = False,
    encoder: Annotated[str, typer.Option(help="The speech model, by name or YAML file.")] = "fused",
    small_encoder: Annotated[
        str,
        typer.Option(
            "--small_encoder", help="A quicker one, for listen and export-model, or none."
        ),
    ] = "small",
    cache_folder: Annotated[
        Path | None, typer.Option("--cache_folder", help="Where encoded recordings are kept.")
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(help='How files are named, as in "{intent}_{speaker}_{take}".')
    ] = None,
    tier: Annotated[
        list[str] | None,
        typer.Option(help="The tier of a TextGrid or ELAN file with the commands."),
    ] = None,
    commands: Annotated[
        Path | None,
        typer.Option(help="A session's commands, in spoken order. By default, commands.txt."),
    ] = None,
    takes: Annotated[
        int, typer.Option(min=1, help="How often a session has each command in a row.")
    ] = 1,
    recogniser_source: Annotated[
        list[str] | None,
        typer.Option("--recogniser", help="For typed sentences: Whisper models, quickest first."),
    ] = None,
) -> None:
    """Make a recogniser from a few recordings of each command, or from typed sentences."""
    of_sessions = {"--tier": tier, "--commands": commands, "--takes": takes != 1}
    if folder.suffix.lower() in (".yaml", ".yml"):
        from slurpfood.enrolment.sentences.enrol import enrol_sentences

        if always_answer:
            raise InputError("--always_answer is for recordings. Raise predict's --sensitivity.")
        encoders = {"--encoder": encoder != "fused", "--small_encoder": small_encoder != "small"}
        _refuse_unused("typed sentences", {"--pattern": pattern, **of_sessions, **encoders})
        summary = enrol_sentences(folder.expanduser(), model.expanduser(), recogniser_source)
        typer.echo(f"{summary}\n\nThe recogniser is in {model}")
        return

    _refuse_unused("recordings", {"--recogniser": recogniser_source})
    if pattern:
        _refuse_unused("files named by --pattern", of_sessions)

    from slurpfood.enrolment.corpus import read_recordings
    from slurpfood.enrolment.levels import check_levels
    from slurpfood.enrolment.recordings import default_classifier, enrol
    from slurpfood.models.folder import check_replaceable

    model = model.expanduser()
    check_replaceable(model)
    recordings = read_recordings(folder, pattern, tier or (), commands, takes)
    large = default_classifier(encoder, cache_folder)
    small = None if small_encoder == "none" else default_classifier(small_encoder, cache_folder)
    if not pattern and folder.expanduser().is_dir():
        check_levels(recordings, small or large)
    recogniser, advice = enrol(recordings, large, small, always_answer)
    recogniser.save(model, MODEL_CARD.format(encoder=Path(encoder).stem, advice=advice))
    typer.echo(f"{advice}\n\nThe recogniser is in {model}")


def _refuse_unused(source: str, given: Mapping[str, object]) -> None:
    refuse(f"These options do nothing for {source}", [name for name in given if given[name]])
