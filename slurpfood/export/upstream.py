"""Each recipe's place in SpeechBrain's repository, and the files that it has there."""

from typing import NamedTuple

from slurpfood.export.copies import TEMPLATES, File


class Upstream(NamedTuple):
    """Each has a dataset name of its own, so that no file of theirs has to change.

    Their tests run it on `{samples}` with `test_flags`, and then look for `outputs`.
    """

    dataset: str
    files: list[File]
    test_flags: str
    outputs: str


UTILS = File(
    "utils",
    "Downloads, tables and audio.",
    (f"{TEMPLATES}.utils", *(f"slurpfood_prep.{m}" for m in ("errors", "files", "manifest"))),
)
UPSTREAM = {
    "slurp_ood": Upstream(
        "SLURPFOOD",
        [
            UTILS,
            File(
                "splits",
                "The out-of-distribution splits, as functions of a table of recordings.",
                ("slurpfood_prep.splits", "slurpfood.training.selection"),
            ),
            File(
                "corpora",
                "SLURP and the coffee orders: downloaded, listed and split.",
                ("slurpfood_prep",),
            ),
            File("prepare", "", (f"{TEMPLATES}.slurp_ood.prepare",)),
            File(
                "methods",
                "TOPK, segmented pooling, the heads and the learning rate.",
                ("slurpfood.models", "slurpfood.training", "slurpfood.audio"),
            ),
            File("model", "", (f"{TEMPLATES}.slurp_ood.model",)),
        ],
        "--data_folder={samples} --manifests={samples} --number_of_epochs=2 --target=intent",
        "train_log.txt,log.txt,env.log,train.py,hyperparams.yaml,predictions_test.csv",
    ),
    "kshot": Upstream(
        "KShotIntents",
        [
            UTILS,
            File(
                "corpora",
                "Fluent Speech Commands, Grabo, and folders of recordings, as tables.",
                ("slurpfood_prep", "slurpfood.kshot.corpus"),
            ),
            File("draws", "", ("slurpfood.kshot.draws",)),
            File("prepare", "", (f"{TEMPLATES}.kshot.prepare",)),
            File("recogniser", "", (f"{TEMPLATES}.kshot.recogniser",)),
            File(
                "model",
                "The CNN-LSTM that reads a string of phones.",
                ("slurpfood.kshot", "slurpfood.encoders"),
            ),
        ],
        "--data_folder={samples} --corpus=own --intents=all --test_speakers=null "
        "--dev_speakers=null --speakers=[2] --shots=[1] --repeats=1",
        "train_log.txt,log.txt,env.log,train.py,hyperparams.yaml,grid.csv",
    ),
}

# By the module that is imported. SpeechBrain itself requires those that are empty.
KNOWN_REQUIREMENTS = {
    **dict.fromkeys(["speechbrain", "hyperpyyaml", "numpy", "scipy", "sentencepiece"], ""),
    **dict.fromkeys(["soundfile", "torch", "torchaudio", "tqdm"], ""),
    "allosaurus": "allosaurus==1.0.2",
    "pandas": "pandas>=2.2",
    "platformdirs": "platformdirs",
    "transformers": "transformers>=5.17,<6",
}
