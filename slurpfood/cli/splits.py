"""`slurpfood prepare`, `split` and `audit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from slurpfood_prep.splits import DIVERGENCE

OutputFolder = Annotated[Path, Option("--output_folder", help="Where the CSVs go.")]
Seed = Annotated[int, Option(min=0, help="Picks the rows of generated lists.")]
Divergence = Annotated[
    float, Option(min=0, max=1, help="Generated cg: one minus the intent similarity to aim for.")
]


def prepare(
    split: Annotated[
        str,
        Argument(
            help="Of SLURP: original, oov, non_oov, cg, non_cg, da_cg, da_non_cg, mic, "
            "slot_cg, non_slot_cg, length or non_length. "
            "Of the coffee orders: coffee, coffee_cg or coffee_non_cg."
        ),
    ],
    data_folder: Annotated[
        Path,
        Option(
            "--data_folder", help="What it lacks is downloaded (SLURP: 3.9 GB; coffee: 175 MB)."
        ),
    ],
    output_folder: OutputFolder,
    no_audio: Annotated[
        bool, Option("--no_audio", help="Use the annotations alone. Durations will be 0.")
    ] = False,
    lists: Annotated[str, Option(help="cg and da_cg: published or generated.")] = "published",
    lists_folder: Annotated[
        Path | None, Option("--lists_folder", help="Your copy of the published lists.")
    ] = None,
    seed: Seed = 1234,
    divergence: Divergence = DIVERGENCE,
    max_pairs: Annotated[
        int | None, Option("--max_pairs", min=1, help="Caps double-action training pairs.")
    ] = None,
) -> None:
    """Write a split of SLURP or of the coffee orders as train.csv, dev.csv and test.csv."""
    from slurpfood_prep.prepare import prepare_split

    prepare_split(
        split,
        data_folder,
        output_folder,
        audio=not no_audio,
        lists=lists,
        lists_folder=lists_folder,
        seed=seed,
        divergence=divergence,
        max_pairs=max_pairs,
    )
    _print_sizes(output_folder)


def split(
    kind: Annotated[str, Argument(help="oov, cg, da_cg, mic, speaker, slot_cg or length.")],
    manifest: Annotated[
        Path, Argument(help="A manifest, a folder of manifests or recordings, or FSC's folder.")
    ],
    output_folder: OutputFolder,
    seed: Seed = 1234,
    atoms: Annotated[
        str,
        Option(help="The columns that make up an intent, with commas between, coarsest first."),
    ] = "",
    divergence: Divergence = DIVERGENCE,
    held_out: Annotated[
        list[str] | None,
        Option(
            "--held_out", help="oov, speaker: an intent or speaker to test on. Repeat for more."
        ),
    ] = None,
    close: Annotated[str | None, Option(help="mic: the microphone to train on.")] = None,
) -> None:
    """Make a shifted split of any labelled corpus, and its control."""
    from slurpfood_prep.resplit import split_corpus

    folders = split_corpus(
        kind,
        manifest.expanduser(),
        output_folder.expanduser(),
        seed=seed,
        atoms=atoms,
        divergence=divergence,
        held_out=held_out or (),
        close=close,
    )
    for folder in folders:
        _print_sizes(folder)


def audit(
    folder: Annotated[Path, Argument(help="Holds train.csv, dev.csv and test*.csv.")],
) -> None:
    """Print a split's sizes, class overlaps, similarities and leaks."""
    from slurpfood_prep.audit import audit_folder
    from slurpfood_prep.audit_text import format_audit

    print(format_audit(audit_folder(folder.expanduser())))


def _print_sizes(folder: Path) -> None:
    from slurpfood_prep.split_folder import read_description

    description = read_description(folder.expanduser())
    sizes = ", ".join(f"{name} {rows:,}" for name, rows in description["sizes"].items())
    print(f"Wrote {description['name']} to {folder}: {sizes}")
