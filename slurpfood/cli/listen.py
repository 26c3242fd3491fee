"""`slurpfood listen`."""

from pathlib import Path
from typing import Annotated

import typer

from slurpfood.cli.own_code import Code, import_code
from slurpfood.runtime import cli
from slurpfood.runtime.settings import PAUSE_SECONDS, USUAL_RAW, WAKE_SECONDS, RawFormat


def listen(
    model: Annotated[Path, typer.Argument(help="A run's model/, or what enroll wrote.")],
    audio: cli.Stream = None,
    wake: cli.Wake = None,
    wake_seconds: cli.WakeSeconds = WAKE_SECONDS,
    sensitivity: cli.Sensitivity = None,
    pause: cli.Pause = PAUSE_SECONDS,
    device: cli.Device = None,
    rate: cli.Rate = USUAL_RAW.rate,
    channels: cli.Channels = USUAL_RAW.channels,
    encoding: cli.Encoding = USUAL_RAW.encoding,
    code: Code = None,
) -> None:
    """Print each command as soon as it is heard, as one line of JSON."""
    from slurpfood.runtime.answer import print_json
    from slurpfood.runtime.streams import open_stream

    blocks = open_stream(audio, device, RawFormat(rate, channels, encoding))

    from slurpfood.inference import Recogniser  # slow, so a missing microphone is reported first

    import_code(code)
    recogniser = Recogniser(model, sensitivity)
    for heard in recogniser.listen(blocks, wake=wake, wake_seconds=wake_seconds, pause=pause):
        print_json(**heard.fields())
