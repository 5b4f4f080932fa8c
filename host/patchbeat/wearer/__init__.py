"""A synthetic wearer whose truth is known: for the demo, the simulated patch, tests and benchmarks."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from patchbeat.errors import InputError
from patchbeat.recording import Event, Recording, Signal
from patchbeat.result import Spans
from patchbeat.wearer.diary import TOUR_SECONDS, Diary, repeating_vt, write_diary
from patchbeat.wearer.heart import Heart
from patchbeat.wearer.noise import Noise
from patchbeat.wearer.rhythm import beat_train

START = datetime(2026, 3, 2, 9, 0)
MAX_DAYS = 100
_CHUNK = 1 << 14


@dataclass(frozen=True, eq=False)
class Wearer:
    """A recording, and what really happened in it."""

    recording: Recording
    beats: NDArray[np.int64]
    """Sample index of each R peak, less those during lead-off."""
    labels: NDArray[np.str_]
    """N, S or V for each beat."""
    af: Spans
    pauses: Spans
    motion: Spans
    lead_off: Spans
    """The signal is NaN here."""
    vt: Spans
    """Ventricular tachycardia of three beats or more, from its first beat to its last."""


def synthetic_wearer(
    duration: float = TOUR_SECONDS,
    fs: float = 250,
    leads: int = 2,
    seed: int = 0,
    *,
    rhythm: Literal["mixed", "sinus", "af", "ectopy", "bigeminy", "vt"] = "mixed",
    second_lead: Literal["ecg", "motion"] = "ecg",
    af: bool = True,
    ectopy: bool = True,
    pauses: bool = True,
    wander: bool = True,
    mains: float | None = 50,
    muscle: bool = True,
    motion: bool = True,
    lead_off: bool = True,
    button: bool = True,
    start: datetime = START,
) -> Wearer:
    """A wearer of `duration` seconds. Samples are made when asked for, so any length is cheap.

    The first six minutes show each finding and each fault once; after them, they come as seldom as in a
    real wear. One seed gives one person with one history, at any length and rate.

    `rhythm` other than "mixed" holds that rhythm throughout, except that "vt" is sinus rhythm with 45 s of
    VT in every two minutes. `af`, `ectopy` and `pauses` take parts out of the mixed one. `second_lead` is a
    V1-like lead, or a reference that sees mostly the electrodes' motion. `mains` is in Hz.
    """
    for name, value, allowed in (
        ("rhythm", rhythm, ("mixed", "sinus", "af", "ectopy", "bigeminy", "vt")),
        ("second_lead", second_lead, ("ecg", "motion")),
        ("leads", leads, (1, 2)),
    ):
        if value not in allowed:
            raise InputError(f"The wearer's {name} must be one of {allowed}, not {value!r}.")
    if not (0 <= duration <= MAX_DAYS * 86400 and 50 <= fs <= 10_000 and seed >= 0):
        raise InputError(
            f"A wearer lasts 0 s to {MAX_DAYS} days, at 50 to 10,000 Hz, with a seed of 0 or more; "
            f"not {duration} s at {fs} Hz with seed {seed}."
        )
    n_samples = round(duration * fs)
    mixed = rhythm == "mixed"
    diary = write_diary(duration, seed)
    diary = Diary(
        af=np.array([[0, np.inf]]) if rhythm == "af" else diary.af[: None if mixed and af else 0],
        ectopy=diary.ectopy if rhythm == "ectopy" or (mixed and ectopy) else [],
        pauses=diary.pauses[: None if mixed and pauses else 0],
        motion=diary.motion[: None if motion else 0],
        lead_off=diary.lead_off[: None if lead_off else 0],
        presses=diary.presses[: None if button else 0],
        sustained_vt=repeating_vt(duration)[: None if rhythm == "vt" else 0],
    )
    train = beat_train(diary, duration, seed, start.hour + start.minute / 60, rhythm == "bigeminy")
    reference = second_lead == "motion"
    heart = Heart(train, seed, reference)
    noise = Noise(fs, seed, diary.motion, reference, wander, mains, muscle)
    off = np.round(diary.lead_off * fs).astype(np.int64)

    # Fixed chunks give the same samples however the recording is read.
    @lru_cache(maxsize=4)
    def chunk(index: int) -> Signal:
        first = index * _CHUNK
        signal = heart.render(first, _CHUNK, fs) + noise.render(first, _CHUNK)
        for begin, end in np.clip(off[(off[:, 1] > first) & (off[:, 0] < first + _CHUNK)] - first, 0, None):
            signal[:, begin:end] = np.nan
        return np.ascontiguousarray(signal[:leads].T)

    def load(first: int, stop: int) -> Signal:
        indices = range(first // _CHUNK, (stop - 1) // _CHUNK + 1)
        return np.concatenate([chunk(i)[max(first - i * _CHUNK, 0) : stop - i * _CHUNK] for i in indices])

    def cut(spans: Spans) -> Spans:
        return np.minimum(spans[spans[:, 0] < duration], duration)

    events = [Event(float(time), "Button") for time in diary.presses if time < duration]
    events += [Event(begin, "Lead off", end - begin) for begin, end in cut(diary.lead_off).tolist()]
    recording = Recording(
        load,
        n_samples,
        float(fs),
        ("ECG1", "Motion" if reference else "ECG2")[:leads],
        start,
        tuple(sorted(events, key=lambda event: event.time)),
        "synthetic wearer",
    )
    beats = np.round(train.times * fs).astype(np.int64)
    seen = (beats < n_samples) & (np.searchsorted(off.ravel(), beats, side="right") % 2 == 0)
    spans = map(cut, (train.af, train.pauses, diary.motion, diary.lead_off, train.vt))
    return Wearer(recording, beats[seen], train.labels[seen], *spans)
