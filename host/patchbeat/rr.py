"""Rhythm from beats alone: the core's rhythm stage without the stages before it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from patchbeat.chain import CLASSIFIERS, check_classifier, tapped_rows
from patchbeat.errors import InputError
from patchbeat.events import EVENT, Kind, Span
from patchbeat.native import core
from patchbeat.result import Analysis
from patchbeat.tables import Tables, TablesLike, as_tables

PAUSE_MS = 3000
GAP_MS = 5000
"""A longer interval is taken for missing data: beat times cannot tell that from asystole."""
MAX_DAYS = 1000
FIELDS = 10
"""Of a row of the tap "AFIN", before its waves (device/core/rhythm.h)."""
_HEART_RATES = (15, 400)  # a minute, for the median interval


@dataclass(frozen=True, eq=False)
class Beats:
    """What the rhythm stage takes."""

    times_ms: NDArray[np.int64]
    unreadable_ms: NDArray[np.int64]
    """(k, 2)"""
    end_ms: int
    rows: NDArray[np.int16] = field(default_factory=lambda: np.empty((0, 0), np.int16))
    """What the chain saw of each beat (its tap "AFIN"); empty for beat times alone."""

    @classmethod
    def from_times(cls, times_ms: NDArray[np.int64]) -> Beats:
        spans = np.column_stack([np.append(0, times_ms)[:-1], times_ms])
        return cls(times_ms, spans[spans[:, 1] - spans[:, 0] > GAP_MS], int(times_ms.max(initial=0)))

    def run(
        self, tables: Tables, classifier: str = "default", tap: str = ""
    ) -> tuple[NDArray[np.void], NDArray[np.int64], NDArray[np.int16]]:
        """The stage's events, and the times and rows that it showed to `tap`."""
        check_classifier(classifier)
        arrays = map(np.ascontiguousarray, (self.times_ms, self.rows, self.unreadable_ms))
        tag = int.from_bytes(tap.encode(), "little")
        try:
            events, shown, width = core.rhythm_run(
                tables.blob, CLASSIFIERS.index(classifier), *arrays, self.end_ms, tag
            )
        except ValueError as error:
            raise InputError(
                "These tables hold no usable rhythm model. `patchbeat train` makes one."
            ) from error
        return np.frombuffer(events, EVENT), *tapped_rows(shown, width)


def _milliseconds(beat_times: ArrayLike) -> NDArray[np.int64]:
    try:
        times = np.asarray(beat_times)
    except ValueError as error:
        raise InputError("Beat times must be one list of numbers, in seconds.") from error
    if times.ndim == 2 and 1 in times.shape:
        times = times.ravel()
    if times.ndim != 1 or times.dtype.kind not in "fiu":
        raise InputError(
            f"Beat times must be one list of numbers, in seconds, not {times.dtype} {times.shape}."
        )
    times = times.astype(np.float64)
    if len(missing := np.flatnonzero(~np.isfinite(times))):
        raise InputError(f"Beat time {missing[0]} is {times[missing[0]]}. Leave out beats that have no time.")
    steps = np.diff(times)
    if len(backward := np.flatnonzero(steps <= 0)):
        at = backward[0]
        raise InputError(
            f"Beat times must rise, but {times[at]:g} (index {at}) is followed by {times[at + 1]:g}. "
            "Sort them and drop repeats; if these are RR intervals, pass np.cumsum(intervals)."
        )
    usual = float(np.median(steps)) if len(steps) else 1.0
    if usual < 60 / _HEART_RATES[1] or (usual > 60 / _HEART_RATES[0] and (len(steps) > 2 or usual > 60)):
        raise InputError(
            f"The beats are typically {usual:g} apart, which in seconds is no heart rate. Times must be in "
            "seconds: divide milliseconds by 1000, and sample indices by the sampling rate."
        )
    if len(times) and not 0 <= times[0] <= times[-1] <= MAX_DAYS * 86400:
        raise InputError(
            f"Beat times count from the start of the recording, for at most {MAX_DAYS} days, but these run "
            f"from {times[0]:g} to {times[-1]:g} s. Subtract the start time."
        )
    return np.unique(np.rint(times * 1000).astype(np.int64))


def _events(kind: Kind, samples: NDArray[np.int64], code: ArrayLike) -> NDArray[np.void]:
    events = np.zeros(len(samples), EVENT)
    events["sample"], events["kind"], events["code"] = samples, kind, code
    return events


def _edges(spans_ms: NDArray[np.int64], span: Span) -> NDArray[np.void]:
    """Each onset followed by its offset, which is how an `Analysis` pairs them."""
    edges = _events(Kind.ONSET, spans_ms.ravel(), span)
    edges["kind"][1::2] = Kind.OFFSET
    return edges


def analyze_rr(beat_times: ArrayLike, *, tables: TablesLike = None, classifier: str = "default") -> Analysis:
    """AF episodes, burden and pauses from the times of the beats, in seconds since the recording began.

    An interval of more than 5 s is unreadable. Every beat is labelled Q, since its shape is unknown,
    and `beats` is in milliseconds.
    """
    beats, tables = Beats.from_times(_milliseconds(beat_times)), as_tables(tables)
    times = beats.times_ms
    rr = np.diff(times, prepend=times[:1])
    measured = (rr > 0) & (rr <= GAP_MS)
    paused = measured & (rr >= PAUSE_MS)
    events = [
        _events(Kind.BEAT, times, measured),
        _events(Kind.LABEL, times, ord("Q")),
        _edges(beats.unreadable_ms, Span.UNREADABLE),
        _edges(np.column_stack([times - rr, times])[paused], Span.PAUSE),
        beats.run(tables, classifier)[0],
    ]
    return Analysis(np.concatenate(events), 1000.0, beats.end_ms / 1000, tables.hash, from_signal=False)


def decision_surface(
    tables: TablesLike = None, *, from_signal: bool = True, classifier: str = "kde", points: int = 80
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """P(AF) by the "gaussian" or "kde" classifier over the plane of the epochs' `pc1` and `pc2`.

    Returns PC1, PC2 and the probability, each (points, points) with PC2 along the first axis.
    The other components are left out, so an epoch's own verdict may differ from the surface under it.
    """
    if classifier not in CLASSIFIERS[1:]:
        raise InputError(
            f"Only the classifiers gaussian and kde have a decision surface, not {classifier!r}."
        )
    tables = as_tables(tables)
    one_beat = Beats.from_times(np.zeros(1, np.int64))
    replace(one_beat, rows=np.zeros((1, FIELDS * from_signal), np.int16)).run(tables)  # checks the section
    words = np.frombuffer(tables.sections["AFBS" if from_signal else "AFBR"], "<i2").astype(np.float64)
    features, components = words[:2].astype(int)
    at, classes = 2 + 2 * features + components * (1 + features), []
    for _ in range(4):  # device/core/af_bayes.c gives the layout
        head = at + 2 + components
        stop = head + int(words[at]) * (1 + components)
        classes.append(
            (words[at + 1], words[at + 2 : head] / 256, words[head:stop].reshape(-1, 1 + components))
        )
        at = stop
    centres = np.concatenate([kernels[:, 1:3] for _, _, kernels in classes]) / 4096
    pc1, pc2 = np.meshgrid(*np.linspace(centres.min(0) - 0.4, centres.max(0) + 0.4, points).T)
    plane, densities = np.stack([pc1, pc2], axis=-1)[:, :, None], []
    for exponential, sharpness, kernels in classes[2:] if classifier == "kde" else classes[:2]:
        distance = np.linalg.norm((plane - kernels[:, 1:3] / 4096) * sharpness[:2], axis=-1)
        weights = kernels[:, 0] / 256 - np.log(sharpness[2:]).sum()
        densities.append(
            np.logaddexp.reduce(weights - (distance if exponential else distance**2 / 2), axis=-1)
        )
    return pc1, pc2, np.exp(densities[1] - np.logaddexp(*densities))
