"""A recording with its reference labels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from patchbeat import io
from patchbeat.data.splits import patient_of
from patchbeat.io.wfdb_annotations import BEAT_SYMBOLS, Annotations, read_annotations
from patchbeat.io.wfdb_header import Header, read_header
from patchbeat.recording import Recording
from patchbeat.result import Spans


@dataclass(frozen=True)
class Alarm:
    """A bedside monitor's alarm, whose cause lies in the ten seconds or so before it."""

    kind: str
    """Asystole, Bradycardia, Tachycardia, Ventricular_Tachycardia or Ventricular_Flutter_Fib."""
    is_true: bool
    time: float
    """Seconds."""


@dataclass(frozen=True, eq=False)
class LabelledRecord:
    """Holds only paths until something is asked of it, so it is cheap to send to another process."""

    database: str
    name: str
    path: Path
    beat_file: Path | None = None
    beats_audited: bool = False
    """False where a detector placed the beats and nobody checked them; their symbols then mean nothing."""
    rhythm_file: Path | None = None
    all_af: bool | None = None
    """Where the database labels whole records and not spans: whether this one is AF."""
    verdict: str | None = None
    """The 2017 Challenge's letter: N normal, A AF, O other, ~ noisy."""
    alarm: Alarm | None = None

    @property
    def key(self) -> str:
        return f"{self.database}/{self.name}"

    @property
    def patient(self) -> str:
        return patient_of(self.key)

    def recording(self) -> Recording:
        return io.read(self.path)

    @cached_property
    def _header(self) -> Header | None:
        return read_header(self.path) if self.path.suffix == ".hea" else None

    @cached_property
    def has_signal(self) -> bool:
        if self._header is None or self._header.segments:
            return True
        return any((self.path.parent / spec.file).is_file() for spec in self._header.signals)

    @cached_property
    def _clock(self) -> tuple[float, int]:
        """The rate and the number of samples."""
        if self.has_signal or self._header is None:
            recording = self.recording()
            return recording.fs, recording.n_samples
        n_samples = self._header.n_frames
        if not n_samples and self.beat_file:  # two of afdb's headers give no length
            n_samples = int(read_annotations(self.beat_file).samples.max(initial=-1)) + 1
        return self._header.fs, n_samples

    @property
    def fs(self) -> float:
        return self._clock[0]

    @property
    def duration(self) -> float:
        """Seconds."""
        return self._clock[1] / self.fs

    def _annotations(self, file: Path) -> tuple[Annotations, NDArray[np.float64]]:
        """A file's annotations and their times in seconds."""
        annotations = read_annotations(file)
        return annotations, annotations.samples / (annotations.fs or (self._header or self).fs)

    @cached_property
    def _beats(self) -> tuple[NDArray[np.int64], NDArray[np.str_]] | None:
        if self.beat_file is None:
            return None
        annotations, times = self._annotations(self.beat_file)
        is_beat = np.isin(annotations.symbols, BEAT_SYMBOLS) & (times >= 0) & (times < self.duration)
        samples, first = np.unique(np.rint(times[is_beat] * self.fs).astype(np.int64), return_index=True)
        return (samples, annotations.symbols[is_beat][first]) if len(samples) else None

    @property
    def beats(self) -> NDArray[np.int64] | None:
        """Sample indices, rising; None where beats are not labelled."""
        return self._beats[0] if self._beats else None

    @property
    def symbols(self) -> NDArray[np.str_] | None:
        """The WFDB letter of each beat."""
        return self._beats[1] if self._beats else None

    @cached_property
    def _rhythms(self) -> list[tuple[float, str]]:
        """Each change: seconds, and a name such as "AFIB". "[" and "]" bound ventricular flutter."""
        if self.rhythm_file is None:
            return []
        annotations, times = self._annotations(self.rhythm_file)
        changes = []
        for at in np.flatnonzero(np.isin(annotations.symbols, ["+", "[", "]"])).tolist():
            symbol, note = str(annotations.symbols[at]), annotations.notes.get(at, "")
            if symbol != "+" or note.startswith("("):
                changes.append((float(times[at]), note[1:].strip().upper() if symbol == "+" else symbol))
        return changes

    @property
    def rhythm_from(self) -> float:
        """Seconds before which the rhythm is not labelled: 19 hours in one record of ltafdb."""
        return next((time for time, name in self._rhythms if name not in ("[", "]")), 0.0)

    def rhythm(self, *names: str) -> Spans | None:
        """The spans of the named rhythms, such as "AFL"; None where rhythm is not labelled in spans."""
        changes = [(time, name in names) for time, name in self._rhythms if name not in ("[", "]")]
        return self._spans(changes) if changes else None

    def marked(self, *names: str) -> Spans:
        """As `rhythm`, but with no span where the rhythm is not labelled."""
        spans = self.rhythm(*names)
        return np.empty((0, 2)) if spans is None else spans

    @cached_property
    def af(self) -> Spans | None:
        """Atrial fibrillation, without atrial flutter; None where rhythm is not labelled."""
        return self.rhythm("AFIB", "AF") if self.all_af is None else self._spans([(0.0, self.all_af)])

    @cached_property
    def flutter(self) -> Spans:
        """Ventricular flutter or fibrillation, where beats are not labelled."""
        marks = [(time, name == "[") for time, name in self._rhythms if name in ("[", "]")]
        return self._spans(marks) if marks else self.marked("VFL", "VF", "VFIB")

    @cached_property
    def vt(self) -> Spans:
        """Ventricular tachycardia, where the rhythm is labelled so."""
        return self.marked("VT")

    def _spans(self, changes: list[tuple[float, bool]]) -> Spans:
        times, states = np.array([*changes, (self.duration, False)], dtype=float).T
        spans = np.clip(times[np.diff(states, prepend=0) != 0], 0, self.duration).reshape(-1, 2)
        return spans[spans[:, 1] > spans[:, 0]]
