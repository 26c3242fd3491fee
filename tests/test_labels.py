import pandas as pd
import pytest
import torch

from slurpfood.models.intent import Heads
from slurpfood.models.labels import Labels
from slurpfood_prep.errors import InputError


def table(*intents):
    return pd.DataFrame([intent.split() for intent in intents], columns=["scenario", "action"])


SPLIT = {
    "train": table("alarm set", "alarm query", "email query", "play game"),
    "test": table("email set"),
}


def test_a_run_and_its_control_choose_among_the_same_answers_whatever_the_test():
    control = {"train": table("email set", "alarm game", "play query"), "test": table("play set")}
    names = Labels.of_split("scenario+action", SPLIT).names
    assert names == Labels.of_split("scenario+action", control).names
    assert len(names) == 9


def test_the_answers_can_be_listed_and_a_row_outside_them_is_named():
    split = {name: rows.assign(ID="x") for name, rows in SPLIT.items()}
    allowed = ["alarm_query", "alarm_set", "email_query", "play_game"]
    labels = Labels.of_split("scenario+action", split, [*allowed, "news_query"])
    assert labels.names == allowed
    assert list(labels.problems(split)) == [
        "test.csv: 'email_set' is not among the answers (1 rows, such as x)"
    ]


def test_listed_answers_may_hold_underscores_and_be_few_of_very_many():
    split = {"train": table(*(f"iot_{n} hue_{n}" for n in range(101)))}
    labels = Labels.of_split("scenario+action", split, ["iot_1_hue_2", "iot_3_hue_3"])
    assert list(labels.answers.values()) == [["iot_1", "hue_2"], ["iot_3", "hue_3"]]


def test_too_many_answers_are_refused_and_a_stored_model_with_them_stays_small():
    with pytest.raises(InputError, match="10,201 possible answers"):
        Labels.of_split("scenario+action", {"train": table(*(f"{n} {n}" for n in range(101)))})
    heads = Heads(2, Labels("intent", {str(n): [str(n)] for n in range(100_000)}))
    assert sum(buffer.nbytes for buffer in heads.buffers()) < 2e6


def test_a_frozen_encoders_head_learns_uneven_classes():
    torch.manual_seed(0)
    labels = Labels("intent", {"large": ["large"], "small": ["small"]})
    targets = (torch.arange(1189) % 7 == 0).long()
    vectors = torch.randn(1189, 8) @ torch.randn(8, 384) + targets[:, None] * torch.randn(384)
    vectors += 2 * torch.randn(1189, 384)
    heads = Heads(384, labels)
    heads.standardise_for(vectors[:189])
    optimizer = torch.optim.Adam([w for w in heads.parameters() if w.requires_grad], 1e-3)
    for rows in torch.arange(189).repeat(12).split(10):
        optimizer.zero_grad()
        torch.nn.functional.nll_loss(heads(vectors[rows]), targets[rows]).backward()
        optimizer.step()
    assert (heads(vectors[189:]).argmax(1) == targets[189:]).float().mean() > 0.93


def test_an_answers_loss_is_the_sum_of_its_heads_losses():
    labels = Labels.of_split("scenario+action", SPLIT)
    heads, vectors = Heads(4, labels), torch.randn(2, 4)
    scenarios, actions = (logits.log_softmax(1) for logits in heads.linear(vectors).split(3, 1))
    expected = scenarios[:, 1] + actions[:, 2]
    torch.testing.assert_close(heads(vectors)[:, labels.names.index("email_set")], expected)


@pytest.mark.parametrize(
    ("target", "train", "message"),
    [
        ("intent", table("a b", "c d"), "no labels in a column 'intent'"),
        ("scenario", table("a b", "a d"), "only one scenario"),
        ("action", table("a b", "c d").assign(action_2="e"), "differ in action"),
    ],
)
def test_a_target_that_the_data_cannot_support_is_refused(target, train, message):
    with pytest.raises(InputError, match=message):
        Labels.of_split(target, {"train": train})
