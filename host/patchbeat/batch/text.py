"""Rows of results as plain text for a terminal."""

from __future__ import annotations

from collections.abc import Sequence

from patchbeat.report.summary import Summary, pause_count, sentences
from patchbeat.report.words import counted, duration, number, percent


def printable(text: str) -> str:
    """A file's own text must not be able to steer the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def _readable(row: Summary) -> str:
    return percent(row["readable_s"] / row["duration_s"] if row["duration_s"] else 0)


def describe(row: Summary) -> str:
    rate = "Heart rate not assessed."
    if row["mean_hr"] is not None:
        extremes = f", from {number(row['min_hr'])} to {number(row['max_hr'])}" if row["min_hr"] else ""
        rate = f"Mean heart rate {number(row['mean_hr'], 'bpm')}{extremes}."
    lines = [rate, *(sentence for _, sentence in sentences(row))]
    if row["accepted_episodes"] or row["rejected_episodes"]:
        lines.append(f"Reviewed: {row['accepted_episodes']} accepted, {row['rejected_episodes']} rejected.")
    if row["cautions"]:
        lines.append(row["cautions"])
    title = f"{duration(row['duration_s'])}, {_readable(row)} readable, {counted(row['beats'], 'beat')}"
    return "\n  ".join(map(printable, [f"{row['recording']}: {title}", *lines]))


def tabulate(rows: Sequence[Summary]) -> str:
    """The recordings that were analysed, a line each."""
    lines: list[tuple[str, ...]] = [
        (
            "Recording",
            "Worn",
            "Readable",
            "Beats",
            "Mean HR",
            "AF burden",
            "Pauses",
            "VT",
            "V beats",
            "S beats",
        )
    ]
    for row in rows:
        counts = [pause_count(row["pauses"], row["possible_pauses"])]
        counts += [number(row[key]) for key in ("vt_episodes", "v_beats", "s_beats")]
        burden = "–" if row["af_burden"] is None else percent(row["af_burden"])
        name, worn = printable(row["recording"]), duration(row["duration_s"])
        lines.append(
            (name, worn, _readable(row), number(row["beats"]), number(row["mean_hr"]), burden, *counts)
        )
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines)
