"""Test mixtures of MIT-BIH records with the noise records of nstdb, and how a result is measured."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np
from scipy.signal import butter, sosfiltfilt

from patchbeat.data import Database, LabelledRecord
from patchbeat.errors import InputError
from patchbeat.recording import Signal

FS = 360
RECORDS = ("100", "103", "111", "117", "200", "212", "213", "231", "233")
"""Kept for scoring, with channel 0 of the noise. The separator was developed with channel 1."""
SECONDS = 300
SENSOR_NOISE_MV = 0.005
EVERYONE_SECONDS, EVERYONE_SNR_DB, EVERYONE_NOISES = 120, -6, ("em", "ma")
SHARES, MOST_LEAK, MOST_LAG_S = (0.6, 1.3), 0.1, 0.008


def high_pass(signal: Signal, fs: float) -> Signal:
    return sosfiltfilt(butter(2, 0.5, "highpass", fs=fs, output="sos"), signal, axis=0)


def delayed(signal: Signal, samples: float) -> Signal:
    """The signal later by any fraction of a sample, at every frequency alike. Its ends are mirrored."""
    mirrored = np.concatenate([signal, signal[::-1]])
    turn = np.exp(-2j * np.pi * samples * np.fft.rfftfreq(len(mirrored)))
    return np.fft.irfft(np.fft.rfft(mirrored) * turn)[: len(signal)]


@cache
def excerpt(record: LabelledRecord, seconds: float = SECONDS, place: float = 0) -> Signal:
    """A record's two leads, high-passed: (n, 2). `place` is 0 for its first seconds and 1 for its last."""
    recording = record.recording()
    if recording.fs != FS or recording.duration < seconds or len(recording.lead_names) != 2:
        raise InputError(f"{record.path} is not as on PhysioNet: two leads at {FS} Hz, for half an hour.")
    start = int(place * (recording.duration - seconds))
    return high_pass(recording.slice(start, start + seconds).signal, FS)


@dataclass(frozen=True)
class Sources:
    ecg: Signal
    other_ecg: Signal
    """The record's second lead."""
    artifact: Signal
    other_artifact: Signal
    """As strong, and independent of it."""
    hiss: Signal

    @classmethod
    def of(cls, leads: Signal, noise: Signal) -> "Sources":
        """From (n, 2) leads and (n,) noise, at 0 dB."""
        artifact = noise * (leads[:, 0].std() / noise.std())
        hiss = np.random.default_rng(0).normal(0, SENSOR_NOISE_MV, len(leads))
        return cls(leads[:, 0], leads[:, 1], artifact, np.roll(artifact, len(noise) // 2), hiss)

    def at(self, snr_db: float) -> "Sources":
        """With the artifact this much weaker; infinity leaves none."""
        scale = 10 ** (-snr_db / 20)
        return replace(self, artifact=self.artifact * scale, other_artifact=self.other_artifact * scale)

    @property
    def noisy(self) -> Signal:
        """Lead 0."""
        return self.ecg + self.artifact

    @property
    def time(self) -> Signal:
        return np.arange(len(self.ecg)) / FS

    def reference(self, artifact_share: float | Signal = 0.8) -> Signal:
        """Lead 1, placed where it sees little of the ECG."""
        return 0.1 * self.ecg + artifact_share * self.artifact + self.hiss


SecondLead = Callable[[Sources], Signal]


def protocol_sources(mitdb: Database, nstdb: Database, noise: str) -> list[Sources]:
    return [Sources.of(excerpt(mitdb.record(name)), excerpt(nstdb.record(noise))[:, 0]) for name in RECORDS]


@dataclass(frozen=True)
class Placement:
    """How a reference lead, wherever it happens to be put, sees the sources."""

    share: float
    """Of the artifact, with its sign."""
    leak: float
    lag_s: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Placement":
        share = rng.choice([-1, 1]) * rng.uniform(*SHARES)
        return cls(share, rng.uniform(-MOST_LEAK, MOST_LEAK), rng.uniform(-MOST_LAG_S, MOST_LAG_S))

    def reference(self, sources: Sources, fs: float = FS, *, ecg_lags: bool = True) -> Signal:
        """Lead 1. The ECG in it lags too if the cause is in the converter, and not if it is in the body."""
        lag = self.lag_s * fs
        ecg = delayed(sources.ecg, lag) if ecg_lags else sources.ecg
        return self.leak * ecg + self.share * delayed(sources.artifact, lag) + sources.hiss


def everyone(
    mitdb: Database, nstdb: Database, *, place: float = 1, channel: int = 0, seed: int = 0
) -> Iterator[tuple[Sources, Placement]]:
    """Every record with a random stretch of each noise and a random placement; by default, as scored."""
    rng = np.random.default_rng(seed)
    for record, name in product(mitdb.records, EVERYONE_NOISES):
        noise = excerpt(nstdb.record(name), EVERYONE_SECONDS, rng.random())[:, channel]
        sources = Sources.of(excerpt(record, EVERYONE_SECONDS, place), noise)
        yield sources.at(EVERYONE_SNR_DB), Placement.random(rng)


def snr_db(truth: Signal, estimate: Signal) -> float:
    """By variance, with no gain fitted. Infinite for a perfect estimate."""
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(truth.var() / (estimate - truth).var()))


def fitted_snr_db(truth: Signal, estimate: Signal) -> tuple[float, float]:
    """The SNR after fitting one gain, and that gain: the size of the truth in the estimate."""
    gain = float(np.cov(truth, estimate, bias=True)[0, 1] / truth.var())
    return snr_db(truth, estimate / gain), gain
