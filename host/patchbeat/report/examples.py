"""Which moments a report shows as strips: the best example of each kind of finding."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from patchbeat.recording import Event
from patchbeat.report.findings import EPISODE_NAMES, POSSIBLE_PAUSE_CAUSES, Findings, spans_of
from patchbeat.report.strips import SECONDS, Strip
from patchbeat.report.summary import ECTOPY_NAMES, length
from patchbeat.report.words import counted, duration, number
from patchbeat.result import within

MAX_EVENT_STRIPS = 12
_ONE_ROW = SECONDS - 0.6
_RUNS = ("vt", "v_run", "s_run")
_LEAD_IN = 2.0  # seconds, so that the rhythm before a long episode shows


def _of_episode(episode: np.void, qualifier: str = "", middle: float | None = None) -> Strip:
    kind, start, end = str(episode["kind"]), float(episode["start"]), float(episode["end"])
    facts = [counted(int(episode["beats"]), "beat")] if kind in _RUNS and episode["beats"] else []
    if not kind.endswith(("_rate", "_couplet")):
        facts.append(duration(length(episode)))
    if np.isfinite(episode["mean_hr"]):
        facts.append(number(episode["mean_hr"], "bpm"))
    if kind == "possible_pause":
        facts[-1] = f"no ECG for {facts[-1]}: {POSSIBLE_PAUSE_CAUSES}"
    if episode["status"]:
        facts.append(str(episode["status"]))
    if middle is not None:
        shown = (middle, middle)
    elif kind in (*_RUNS, "pause", "possible_pause", "flutter"):
        shown = (start - (_LEAD_IN if end - start > 2 * _ONE_ROW else 0.6), end + 0.6)
    elif kind == "lowest_rate":
        shown = ((start + end) / 2,) * 2
    else:
        shown = (start, min(end, start + _ONE_ROW))
    return Strip(EPISODE_NAMES[kind] + qualifier, ", ".join(facts), kind, start, end, shown)


def _episodes(findings: Findings, kind: str) -> Iterator[Strip]:
    longest, fastest = findings.longest(kind), findings.fastest(kind)
    if longest is None:
        return
    several = len(findings.of(kind)) > 1 and not kind.endswith("_couplet")
    if kind == "af":
        yield _of_episode(longest, ": onset" + " of the longest" * several, float(longest["start"]) + 1)
        if fastest is not None:
            first, stop = np.searchsorted(findings.times, [fastest["start"], fastest["end"]])
            peak = first + np.argmax(np.nan_to_num(findings.rates[first:stop]))
            yield _of_episode(fastest, ": at its fastest", float(findings.times[peak]) - 1.5)
        return
    yield _of_episode(longest, ", longest" * several)
    if kind in _RUNS and fastest is not None and fastest["start"] != longest["start"]:
        yield _of_episode(fastest, ", fastest")


def _single_beats(findings: Findings) -> Iterator[Strip]:
    """Of the isolated beats, the one furthest from any other ectopy."""
    others = findings.times[np.union1d(*findings.ectopic.values())]
    room = np.minimum(np.diff(others, prepend=0), np.diff(others, append=findings.analysis.duration))
    for letter, name in ECTOPY_NAMES.items():
        if len(times := findings.times[findings.isolated[letter]]):
            time = float(times[np.argmax(room[np.searchsorted(others, times)])])
            detail = f"1 of {len(times):,}"
            yield Strip(f"Isolated {name.lower()} beat", detail, letter, time - 0.1, time + 0.1, (time, time))


def _usual_rhythm(findings: Findings) -> Iterator[Strip]:
    """A moment at the median rate with no finding in it, to compare the others with."""
    busy = np.concatenate([spans_of(findings.episodes), findings.analysis.unreadable])
    ectopic = findings.times[np.union1d(*findings.ectopic.values())]
    busy = np.concatenate([busy, np.column_stack([ectopic, ectopic])]) + np.array([0, SECONDS])
    calm = np.flatnonzero(np.isfinite(findings.rates) & ~within(findings.times, busy))
    if len(calm):
        beat = calm[np.argmin(np.abs(findings.rates[calm] - np.median(findings.rates[calm])))]
        time = float(findings.times[beat]) - SECONDS / 2 + 0.4
        yield Strip("Usual rhythm", number(findings.rates[beat], "bpm"), "", -1, -1, (time, time))


def choose_strips(findings: Findings, events: Sequence[Event]) -> list[Strip]:
    strips = [strip for kind in EPISODE_NAMES for strip in _episodes(findings.distinct, kind)]
    strips += [*_single_beats(findings), *_usual_rhythm(findings)]
    for event in events[:MAX_EVENT_STRIPS]:
        moment = (event.time, event.time)
        strips.append(Strip(f"Event: {event.text}", "at the mark", "", event.time, event.time + 0.06, moment))
    # A possible pause is unreadable too, and has had its strip.
    unreadable = findings.analysis.unreadable
    unreadable = unreadable[~within(unreadable[:, 0] + 1, spans_of(findings.of("possible_pause")))]
    if len(unreadable):
        start, end = unreadable[np.argmax(unreadable[:, 1] - unreadable[:, 0])].tolist()
        title = "Unreadable time" + ", longest" * (len(unreadable) > 1)
        strips.append(Strip(title, duration(end - start), "", -1, -1, (start + 1, start + 1)))
    return strips or [Strip("Start of the recording", "no finding", "", -1, -1, (0, 0))]
