"""Room impulse responses, simulated or measured."""

import functools
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from slurpfood.audio import SAMPLE_RATE, decode
from slurpfood.audio.filters import BAND_EDGES_HZ, equalised
from slurpfood_prep.errors import InputError

SMALLEST_ROOM_METRES = (3, 3, 2.4)
LARGEST_ROOM_METRES = (10, 8, 4)
RT60_SECONDS = (0.2, 0.9)
DISTANCE_METRES = (0.5, 4)
WALL_CLEARANCE_METRES = 0.3
MOST_REFLECTIONS = 50
LEAD_IN_SAMPLES = 40  # kept before the direct sound, which is not a single sample
MICROPHONE_SPREAD_DB = 3


@functools.cache
def simulated_response(number: int) -> np.ndarray:
    """A box of random size and absorption, through an uneven microphone."""
    random = np.random.default_rng(number)
    size = random.uniform(SMALLEST_ROOM_METRES, LARGEST_ROOM_METRES)
    rt60 = random.uniform(*RT60_SECONDS)
    speaker, aim = random.uniform(WALL_CLEARANCE_METRES, size - WALL_CLEARANCE_METRES, (2, 3))
    distance = np.exp(random.uniform(*np.log(DISTANCE_METRES)))
    microphone = speaker + (aim - speaker) * min(1, distance / np.linalg.norm(aim - speaker))
    response = shoebox_response(size, rt60, speaker, microphone, MOST_REFLECTIONS)
    gains_db = random.normal(0, MICROPHONE_SPREAD_DB, len(BAND_EDGES_HZ))
    return _from_direct_sound(equalised(response, gains_db)).astype(np.float32)


def shoebox_response(
    size: ArrayLike, rt60: float, speaker: ArrayLike, microphone: ArrayLike, most_reflections: int
) -> np.ndarray:
    """By the image method, with the size and both places in metres, and `rt60` in seconds."""
    import pyroomacoustics

    absorption, order = pyroomacoustics.inverse_sabine(rt60, size)
    walls, order = pyroomacoustics.Material(absorption), min(order, most_reflections)
    room = pyroomacoustics.ShoeBox(size, SAMPLE_RATE, materials=walls, max_order=order)
    room.add_source(speaker).add_microphone(microphone).compute_rir()
    return room.rir[0][0]


def diffuse_response(
    rt60: tuple[float, float], echoes_db: tuple[float, float], random: np.random.Generator
) -> np.ndarray:
    """The direct sound and a tail of decaying noise, for when the image method is too slow.

    The tail's length in seconds, and its level above the direct sound, are drawn from the ranges.
    """
    length = int(SAMPLE_RATE * random.uniform(*rt60))
    echoes = random.normal(size=length) * np.geomspace(1, 1e-3, length)
    echoes *= 10 ** (random.uniform(*echoes_db) / 20) / np.linalg.norm(echoes)
    return np.r_[1, echoes]


def measured_response(path: Path) -> np.ndarray:
    if not (response := decode(path)).any():
        raise InputError(f"{path}: is silent, so it is no impulse response")
    return _from_direct_sound(response)


def _from_direct_sound(response: np.ndarray) -> np.ndarray:
    """Drop the time of flight, which would push the end of the speech out of the clip."""
    arrival = np.argmax(np.abs(response) >= np.abs(response).max() / 2)
    return response[max(0, arrival - LEAD_IN_SAMPLES) :]
