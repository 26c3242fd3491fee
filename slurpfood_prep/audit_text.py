"""An audit as text, laid out like Table 1 of the paper."""

import pandas as pd

from slurpfood_prep.audit import LEAK_COLUMNS, Audit


def format_audit(audit: Audit) -> str:
    sizes = audit.sizes if audit.sizes["hours"].any() else audit.sizes.drop(columns="hours")
    classes = pd.concat([audit.overlaps, audit.slots]) if len(audit.slots) else audit.overlaps
    overlaps = [f"{shared} ({alike:.3f})" for shared, alike in classes.itertuples(False)]
    leaks = [f"{shared} ({rows})" for shared, rows in audit.leaks.itertuples(False)]
    lengths = audit.lengths.to_string(float_format="{:.1f}".format)
    sections = {
        "Sizes, and classes of each label": sizes.to_string(float_format="{:.2f}".format),
        "Classes shared (Chernoff similarity)": _grid(overlaps, classes.index),
        **({} if audit.lengths.empty else {"Words in a transcript": lengths}),
        "Leaks: values on both sides (rows affected on the second)": _grid(
            leaks, audit.leaks.index
        ),
    }
    text = "\n\n".join(f"{heading}\n{table}" for heading, table in sections.items())
    checked = audit.leaks.index.get_level_values("kind")
    unchecked = sorted({column for kind, column in LEAK_COLUMNS.items() if kind not in checked})
    return f"{text}\nNot checked, as absent or empty: {', '.join(unchecked)}" if unchecked else text


def _grid(cells: list[str], index: pd.Index) -> str:
    """A row for each label or kind of leak, and a column for each pair of manifests."""
    rows: dict[str, dict[str, str]] = {}
    for (row, first, second), cell in zip(index, cells, strict=True):
        rows.setdefault(row, {})[f"{first}-{second}"] = cell
    return pd.DataFrame.from_dict(rows, orient="index").fillna("-").to_string() if rows else "none"
