"""The CNN-LSTM on phone strings, and its SentencePiece units."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from slurpfood.encoders.phones.backbone import NOTHING_HEARD, PhoneBackbone
from slurpfood.kshot.phone_units import PhoneUnits
from slurpfood.kshot.phones import PhoneClassifier
from slurpfood_prep.errors import InputError

# The first two differ only in their order.
WORDS = {"up": [5, 6, 7], "down": [7, 6, 5], "007": [8, 8, 9], "hush": [NOTHING_HEARD]}
strings = st.lists(st.integers(0, 400), min_size=1, max_size=12).map(torch.tensor)


@pytest.fixture
def make(tiny_ctc, tmp_path):
    def classifier(**changes):
        settings = {"number_of_epochs": 1, "batch_size": 8, "lr": 3e-3, "least_steps": 20}
        settings |= {"phone_units": 0, "run_options": {"device": "cpu"}} | changes
        made = PhoneClassifier(PhoneBackbone.from_source(str(tiny_ctc)), tmp_path, **settings)
        made.phones = {
            f"{speaker}/{intent}": torch.tensor(word if intent == "hush" else [10 + speaker, *word])
            for speaker in range(6)
            for intent, word in WORDS.items()
        }
        return made

    return classifier


def recordings(*speakers):
    rows = [(f"{speaker}/{intent}", speaker, intent) for speaker in speakers for intent in WORDS]
    return pd.DataFrame(rows, columns=["wav", "speaker", "intent"])


@pytest.mark.parametrize(
    "changes", [{}, {"phone_units": 4}, {"run_options": {"device": "cpu", "test_only": True}}]
)
def test_it_learns_order_and_empty_strings_from_other_speakers(make, changes):
    classifier, test = make(**changes), recordings(4, 5)
    classifier.fit(recordings(0, 1, 2, 3), seed=0)
    assert classifier.intents == sorted(WORDS)
    assert classifier.predict(test[["wav"]]).tolist() == test["intent"].tolist()


def test_a_fit_depends_on_its_seed_and_draw_alone(make):
    used, fresh, test = make(phone_units=4), make(phone_units=4), recordings(4, 5)
    used.fit(recordings(2, 3), seed=7)
    used.fit(recordings(0, 1), seed=1)
    fresh.phones |= {f"3/{intent}": torch.tensor([20, 21] * 50) for intent in WORDS}
    fresh.fit(recordings(0, 1), seed=1)
    np.testing.assert_array_equal(used.scores(test), fresh.scores(test))
    fresh.fit(recordings(0, 1), seed=2)
    assert not np.allclose(used.scores(test), fresh.scores(test))


def test_scores_do_not_depend_on_batch_mates(make):
    classifier, test = make(), recordings(4, 5)
    classifier.fit(recordings(0), seed=0)
    alone = [classifier.scores(test.iloc[[row]])[0] for row in range(len(test))]
    np.testing.assert_allclose(classifier.scores(test), alone, atol=1e-4)


@pytest.mark.parametrize("changes", [{"phone_units": -1}, {"batch_size": 0}, {"lr": 0}])
def test_wrong_settings_are_refused(make, changes):
    with pytest.raises(InputError, match=next(iter(changes))):
        make(**changes)


@given(st.lists(strings, min_size=1, max_size=8), st.integers(1, 50), strings)
def test_units_keep_known_strings_apart_and_take_any_other(draw, joined, unseen):
    units = PhoneUnits(draw, joined)
    assert len(units) <= 1 + len(torch.cat(draw).unique()) + joined
    assert len({str(units(s).tolist()) for s in draw}) == len({str(s.tolist()) for s in draw})
    for string in [*draw, unseen]:
        assert 1 <= len(units(string)) <= len(string)
        assert units(string).max() < len(units)
