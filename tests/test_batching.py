import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from slurpfood.training.batching import scoring_plan, training_plan

SIZES = st.integers(1, 100), st.integers(1, 12), st.integers(1, 5)


@given(*SIZES)
def test_processes_take_equal_steps_and_every_row_between_them(rows, batch_size, processes):
    plans = [training_plan(rows, batch_size, 0, 1, rank, processes) for rank in range(processes)]
    assert len({tuple(map(len, plan)) for plan in plans}) == 1
    taken = np.concatenate([batch for plan in plans for batch in plan])
    assert set(taken) == set(range(rows))
    assert len(taken) < rows + processes


@given(*SIZES)
def test_each_row_is_scored_once(rows, batch_size, processes):
    seconds = np.random.default_rng(rows).random(rows)
    plans = [scoring_plan(seconds, batch_size, rank, processes) for rank in range(processes)]
    assert sorted(row for plan in plans for batch in plan for row in batch) == list(range(rows))


def test_each_epoch_is_shuffled_anew():
    first, second = (training_plan(100, 10, seed=0, epoch=epoch)[0] for epoch in (1, 2))
    assert set(first) != set(second)


@given(st.integers(1, 50), st.integers(1, 8), st.integers(0, 30))
def test_least_steps_adds_whole_passes_and_no_more(rows, batch_size, least_steps):
    once = training_plan(rows, batch_size, 0, 1)
    plan = training_plan(rows, batch_size, 0, 1, least_steps=least_steps)
    assert len(plan) - len(once) < max(least_steps, 1) <= len(plan)
    assert np.bincount(np.concatenate(plan)).tolist() == [len(plan) // len(once)] * rows
