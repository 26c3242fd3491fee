"""Frequent runs of phones, joined into single units by SentencePiece."""

import io
from collections.abc import Sequence

import sentencepiece
import torch
from torch import Tensor

# SentencePiece reads characters, so each phone becomes one of a block that it leaves alone.
FIRST_PRIVATE_CHARACTER = 0xF0000
QUIET = 2


class PhoneUnits:
    """Learn up to `joined` units beyond the single phones, by byte-pair encoding.

    Phones that are not in `strings` all become one unknown unit.

    Examples
    --------
    >>> units = PhoneUnits([torch.tensor([4, 7, 9]), torch.tensor([2, 4, 7])], joined=1)
    >>> len(units(torch.tensor([4, 7, 2])))
    2
    """

    def __init__(self, strings: Sequence[Tensor], joined: int) -> None:
        texts = [_as_text(string) for string in strings]
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            model_type="bpe",
            vocab_size=1 + len(set("".join(texts))) + joined,
            hard_vocab_limit=False,  # a small draw may not have that many runs
            max_sentence_length=max(4096, *(len(text.encode()) for text in texts)),
            character_coverage=1.0,
            normalization_rule_name="identity",
            add_dummy_prefix=False,
            bos_id=-1,
            eos_id=-1,
            num_threads=1,
            minloglevel=QUIET,
        )
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())

    def __len__(self) -> int:
        return len(self._processor)

    def __call__(self, string: Tensor) -> Tensor:
        return torch.tensor(self._processor.encode(_as_text(string)))


def _as_text(string: Tensor) -> str:
    return "".join(chr(FIRST_PRIVATE_CHARACTER + phone) for phone in string.tolist())
