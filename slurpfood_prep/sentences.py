"""Which recordings say the same thing."""

import numpy as np
import pandas as pd

from slurpfood_prep.stretches import Stretch, overlap
from slurpfood_prep.text import sentence_key


def wording(transcripts: pd.Series) -> pd.Series:
    """Transcripts without the differences that cannot be heard."""
    return transcripts.map({text: sentence_key(text) for text in transcripts.unique()})


def sentence_groups(table: pd.DataFrame) -> pd.Series:
    """A number for each row, shared by rows that some sound, a sentence id or a wording links."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and the audit does without

    keys = [_first_overlapping(table["wav"])] if "wav" in table else []
    if "sentence_id" in table:
        keys.append(table["sentence_id"])
    if "transcript" in table:
        keys.append(wording(table["transcript"]))
    rows = np.arange(len(table))
    links = []
    for key in keys:
        _, first, codes = np.unique(pd.factorize(key)[0], return_index=True, return_inverse=True)
        links.append(np.where(key == "", rows, first[codes]))
    edges = np.tile(rows, len(links)), np.concatenate(links)
    graph = coo_array((np.ones(len(edges[0])), edges), shape=(len(table), len(table)))
    return pd.Series(csgraph.connected_components(graph, directed=False)[1], index=table.index)


def _first_overlapping(recordings: pd.Series) -> pd.Series:
    """Each stretch as the first of a chain that overlap, since `find_leaks` lets none be parted.

    >>> _first_overlapping(pd.Series(["a#t=2,4", "a#t=1,3", "a#t=4,6", "b"])).tolist()
    ['a#t=1,3', 'a#t=1,3', 'a#t=4,6', 'b']
    """
    spans: dict[str, list[tuple[float, float, str]]] = {}
    for name in recordings.unique():
        file, _, start, stop = Stretch.of(name)
        spans.setdefault(file, []).append((start, np.inf if stop is None else stop, name))
    first: dict[str, str] = {}
    for own in spans.values():
        leader, reach = "", (0.0, 0.0)
        for start, stop, name in sorted(own):
            leader = leader if leader and overlap(reach, (start, stop)) else name
            first[name] = leader
            reach = (start, stop) if leader == name or stop > reach[1] else reach
    return recordings.map(first)
