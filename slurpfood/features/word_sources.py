"""Words for the tagger: from transcripts, from audio, or from ready hypotheses."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from slurpfood.encoders.meaning.tagger import TaggerBackbone
from slurpfood.features.cache import key_of
from slurpfood.features.sources import Source
from slurpfood.features.text_sources import (
    CachedRecogniser,
    HypothesisSource,
    HypothesisTable,
    Transcripts,
)
from slurpfood_prep.splits import AS_TEXT, Split
from slurpfood_prep.unusable import MOST_UNUSABLE_SHARE

logger = logging.getLogger(__name__)


def word_sources(
    split: Split, backbone: TaggerBackbone, hparams: Mapping[str, Any]
) -> dict[str, Source]:
    """Training and dev are read, as are the tests that say so. The other tests are heard."""
    identity = backbone.identity()
    sources = dict.fromkeys(
        split, Source("transcripts", [WordFrontEnd(backbone, identity, Transcripts())])
    )
    heard = {
        n: rows for n, rows in split.items() if n.startswith("test") and not n.endswith(AS_TEXT)
    }
    if not heard:
        return sources
    n_bests: HypothesisSource
    if hparams["hypotheses_file"]:
        kind, n_bests = "hypotheses", _table(hparams, heard)
    else:
        cache = hparams["cache_folder"], hparams["cache_limit_gb"]
        kind, n_bests = "audio", CachedRecogniser(backbone, *cache)
    return sources | dict.fromkeys(heard, Source(kind, [WordFrontEnd(backbone, identity, n_bests)]))


class WordFrontEnd:
    """From keys to the token ids of their likeliest hypotheses."""

    def __init__(self, backbone: TaggerBackbone, identity: str, n_bests: HypothesisSource) -> None:
        self.backbone, self.n_bests = backbone, n_bests
        self.identity = key_of(identity, n_bests.identity)

    def __call__(self, keys: Sequence[str]) -> list[Tensor]:
        return [self.backbone.tokens(self.words(key)).ids for key in keys]

    def try_to_fill(self, keys: Sequence[str], only_check: bool = False) -> list[str]:
        return self.n_bests.try_to_fill(keys, only_check)

    def words(self, key: str) -> list[str]:
        return self.backbone.words(self.texts(key)["hypothesis"])

    def texts(self, key: str) -> dict[str, str]:
        return {"hypothesis": self.n_bests([key])[0][0].text}


def _table(hparams: Mapping[str, Any], tests: Split) -> HypothesisTable:
    """SLURP's own recogniser passes over a few recordings, which nobody can now mend."""
    table = HypothesisTable(Path(hparams["hypotheses_file"]).expanduser(), tests)
    lacking = table.lacking()
    if 0 < len(lacking) <= MOST_UNUSABLE_SHARE * len(table.names):
        table.hear_nothing_in(lacking)
        logger.warning(
            "%s has no row for %d recordings, such as %s. They count as having no words.",
            *(table.path, len(lacking), Path(lacking[0]).name),
        )
    return table
