"""Rate, rhythm, quality and episodes, from the last hour of a patch's own events."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from patchbeat.dashboard.wire import number, packed
from patchbeat.events import EVENT, Kind, Span, Verdict
from patchbeat.link import Samples
from patchbeat.report import EPISODE_NAMES, find
from patchbeat.report.findings import RATE_INTERVALS, Episodes
from patchbeat.result import Analysis

MEMORY_S = 3600
TACHOGRAM_S = 180
_FRESH_BEAT_S = 7  # beats are reported about 2 s late
_FRESH_EPOCH_S = 65
_RATE_WINDOW_S = 20
_TRAIL_EPOCHS = 20
_LISTED_EPISODES = 100
_GRAVE = ("flutter", "vt", "pause", "possible_pause", "v_run")
_HELD_S = 15  # after a grave episode's end, which is reported up to 5 s late
_RUN_GOES_ON_S = 5  # a run has no offset: it is over when no more of its beats are reported


def _is_open(episodes: Episodes, now: float) -> NDArray[np.bool_]:
    return np.asarray(episodes["end"] >= now - _RUN_GOES_ON_S * (episodes["kind"] == "v_run"))


def _gravest(episodes: Episodes, now: float) -> np.void | None:
    """The gravest episode under way, or else the gravest that has just ended."""
    for current in (_is_open(episodes, now), episodes["end"] > now - _HELD_S):
        for kind in _GRAVE:
            if len(found := episodes[current & (episodes["kind"] == kind)]):
                return found[-1]
    return None


class Vitals:
    def __init__(self, fs: float) -> None:
        self._fs = fs
        self._pieces: list[NDArray[np.void]] = [np.empty(0, EVENT)]
        self._count = 0
        self._open: dict[int, int] = {}  # the onset of each span that is under way
        self._broken = True

    def push(self, samples: Samples) -> None:
        if samples.first != self._count:
            # What happened in skipped rows is unknown: no episode or interval may reach across them.
            ends = [(self._count, Kind.OFFSET, span, 0, 0, 0) for span in self._open]
            self._pieces.append(np.array(ends, EVENT))
            self._open, self._broken = {}, True
        self._count = samples.first + len(samples.counts)
        if not len(samples.events):
            return
        events = samples.events.copy()
        for n, (sample, kind, code, *_) in enumerate(events.tolist()):
            if kind == Kind.BEAT and self._broken:
                events["code"][n], self._broken = 0, False
            elif kind == Kind.ONSET:
                self._open[code] = sample
            elif kind == Kind.OFFSET:
                self._open.pop(code, None)
        self._pieces.append(events)

    def labelled(self, samples: Samples) -> list[tuple[int, str]]:
        """The beats that this block labels. In AF none is premature, as in `Analysis.labels`."""
        labels = samples.events[samples.events["kind"] == Kind.LABEL][["sample", "code"]].tolist()
        in_af = Span.AF in self._open
        return [(sample, "N" if in_af and code == ord("S") else chr(code)) for sample, code in labels]

    def describe(self) -> dict[str, Any]:
        now = self._count / self._fs
        events = self._recall()
        analysis = Analysis(events, self._fs, now)
        findings = find(analysis).distinct
        times, rr = findings.times, findings.rr.copy()
        rr[:1] = np.nan  # its beat before has been forgotten
        beatless = self._open.keys() & {Span.UNREADABLE, Span.FLUTTER, Span.PAUSE}
        beating = len(times) and now - times[-1] < _FRESH_BEAT_S and not beatless
        recent = rr[np.isfinite(rr) & (times > now - _RATE_WINDOW_S)][-RATE_INTERVALS:]
        quality = events["c"][events["kind"] == Kind.BEAT][-RATE_INTERVALS:]
        epochs = analysis.epochs[-_TRAIL_EPOCHS:]
        epoch = epochs[-1] if len(epochs) and now - epochs["end"][-1] < _FRESH_EPOCH_S else None
        judged = epochs[epochs["verdict"] != Verdict.NONE][["pc1", "pc2", "verdict"]]
        shown = times > now - TACHOGRAM_S
        episodes = findings.episodes[~np.char.endswith(findings.episodes["kind"], "_rate")]
        grave = _gravest(episodes, now)
        rate = 60 / recent.mean() if beating and len(recent) > 1 else np.nan
        if np.isnan(rate) and Span.VT in self._open and grave is not None:
            rate = grave["mean_hr"]
        listed = episodes[-_LISTED_EPISODES:]
        return {
            "now": now,
            "rate": None if np.isnan(rate) else round(rate),
            "quality": round(float(quality.mean())) if beating else None,
            "rhythm": self._rhythm(epoch) if grave is None else str(grave["kind"]),
            "rhythm_ended": grave is not None and not _is_open(np.array([grave]), now)[0],
            "af": None if epoch is None or beatless else number(epoch["probability"]),
            "epochs": [(pc1, pc2, code == Verdict.AF) for pc1, pc2, code in judged.tolist()],
            "tachogram": {
                "seconds": TACHOGRAM_S,
                "ago": packed(now - times[shown]),
                "rr": packed(rr[shown]),
                "labels": "".join(findings.labels[shown]),
            },
            "episodes": [
                {
                    "kind": kind,
                    "title": EPISODE_NAMES[kind],
                    "start": start,
                    "end": end,
                    "rate": number(bpm),
                    "open": ongoing,
                }
                for (kind, start, end, bpm), ongoing in zip(
                    listed[["kind", "start", "end", "mean_hr"]].tolist(),
                    _is_open(listed, now).tolist(),
                    strict=True,
                )
            ],
        }

    def _recall(self) -> NDArray[np.void]:
        """The events of the last hour, and the onsets of the spans that reach into it."""
        events = np.frombuffer(b"".join(piece.data for piece in self._pieces), EVENT)
        keep = events["sample"] >= self._count - MEMORY_S * self._fs
        old_edges = np.flatnonzero(~keep & (events["kind"] >= Kind.ONSET))
        for last in {events["code"][n]: n for n in old_edges}.values():
            keep[last] = events["kind"][last] == Kind.ONSET
        self._pieces = [events if keep.all() else events[keep]]
        return self._pieces[0]

    def _rhythm(self, epoch: np.void | None) -> str:
        for span in (Span.UNREADABLE, Span.AF):
            if span in self._open:
                return span.name.lower()
        verdict = Verdict.NONE if epoch is None else epoch["verdict"]
        return {Verdict.AF.value: "af_suspected", Verdict.NOT_AF.value: "not_af"}.get(verdict, "unknown")
