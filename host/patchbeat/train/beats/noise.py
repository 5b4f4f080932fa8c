"""Noise to train against: recorded electrode motion, muscle and wander, and made-up kinds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import signal
from scipy.ndimage import gaussian_filter1d

Wave = NDArray[np.float32]
FS = 360
"""All training signals are brought to this rate."""
_SPEEDS = ((10, 7), (1, 1), (3, 4), (1, 2))  # up, down: each gives a recording another spectrum
_MADE_UP_SAMPLES = 600 * FS
_MOVEMENTS, _MOVEMENT_SAMPLES = 1000, 1 << 15  # a network would learn a single recording's noise by heart


def _unit(noise: NDArray[np.floating]) -> Wave:
    """Scaled to a root mean square of 1 above 1 Hz, near to how the noise stress test measures it."""
    above_wander = signal.sosfilt(signal.butter(1, 1, "high", fs=FS, output="sos"), noise - noise.mean())
    return ((noise - noise.mean()) / above_wander.std()).astype(np.float32)


def _band(rng: np.random.Generator, low: float, high: float) -> Wave:
    sections = signal.butter(1, [low, high], "band", fs=FS, output="sos")
    return _unit(signal.sosfilt(sections, rng.standard_normal(_MADE_UP_SAMPLES)))


def _pops(rng: np.random.Generator, per_second: float, decay_s: float) -> Wave:
    """Sudden steps that die away, as a loose electrode or static makes."""
    kicks = rng.standard_t(3, _MADE_UP_SAMPLES) * (rng.random(_MADE_UP_SAMPLES) < per_second / FS)
    return _unit(signal.lfilter([1], [1, -np.exp(-1 / (decay_s * FS))], kicks))


def _recoloured(rng: np.random.Generator, noise: NDArray[np.floating]) -> Wave:
    """The noise with a random smooth gain and phase, so that its transients take other shapes."""
    knots = np.log([0.3, 1, 2.5, 5, 9, 15, 25, 45, 180])
    at = np.log(np.fft.rfftfreq(len(noise), 1 / FS) + 0.01)
    slope = rng.uniform(-0.2, 0.7) * np.clip(knots, 0, np.log(rng.uniform(8, 20)))
    gain = np.interp(at, knots, slope + rng.normal(0, 0.45, len(knots)))
    phase = np.interp(at, knots, np.cumsum(rng.normal(0, 1, len(knots))))
    return _unit(np.fft.irfft(np.fft.rfft(noise) * np.exp(gain + 1j * phase), len(noise)))


def _jolts(rng: np.random.Generator, n: int) -> Wave:
    """One kind of short swing that comes again and again, as each footfall tugs at an electrode."""
    reach = np.arange(-FS // 3, FS // 2) / FS
    # From a few cycles of ringing down to a single hump, which can pass for a ventricular beat.
    rise_s, tail, phase = rng.uniform(0.012, 0.06), 2 ** rng.uniform(-0.5, 2), rng.uniform(0, 2 * np.pi)
    hertz = rng.uniform(0, 0.5) / rise_s if rng.random() < 0.6 else 0
    period, jitter = rng.uniform(0.45, 1.6), rng.choice([0.03, 0.15, 0.6])
    noise = np.zeros(n + len(reach))
    times = np.cumsum(period * FS * np.exp(rng.normal(0, jitter, int(n / FS / period)))).astype(int)
    for at in times[times < n]:
        time = reach * rng.lognormal(0, 0.2)
        envelope = np.exp(-0.5 * (time / np.where(reach < 0, rise_s, rise_s * tail)) ** 2)
        swing = envelope * np.cos(2 * np.pi * hertz * time + phase + rng.normal(0, 0.4))
        noise[at : at + len(reach)] += swing * rng.lognormal(0, 0.45)
    return _unit(noise[:n])


def _peakier(noise: Wave, power: float) -> Wave:
    """The noise with its steep moments made steeper and the rest flatter, so that single swings stand out."""
    steepness = np.sqrt(gaussian_filter1d(np.gradient(gaussian_filter1d(noise, 3)) ** 2, 12))
    slope = np.gradient(noise) * (steepness / steepness.mean()) ** power
    return _unit(signal.lfilter([1], [1, -0.99], slope))


def _movement(rng: np.random.Generator, backgrounds: Sequence[Wave]) -> Wave:
    """Another wearer, moving in another way.

    One recording's hiss and pace would become the networks' sign of noise, so both are varied.
    """
    background = backgrounds[0 if rng.random() < 0.7 else int(rng.integers(len(backgrounds)))]
    at = rng.integers(len(background)) + np.arange(_MOVEMENT_SAMPLES) * 2 ** rng.uniform(-0.5, 1.2)
    noise = _recoloured(rng, np.interp(at % len(background), np.arange(len(background)), background))
    if rng.random() < 0.7:
        noise = _unit(gaussian_filter1d(noise, rng.uniform(1.5, 8)))
    if rng.random() < 0.6:
        noise = _peakier(noise, rng.uniform(0.2, 1.2))
    for _ in range(rng.choice([0, 0, 1, 2, 3])):
        noise += _jolts(rng, len(noise)) * rng.uniform(0.4, 1.8)
    return _unit(noise)


class NoiseBank:
    """Draws stretches of noise. `recorded` holds each kind's signal at `FS`, electrode motion first."""

    def __init__(self, recorded: Sequence[NDArray[np.floating]]) -> None:
        rng = np.random.default_rng(0)
        self._recorded = [
            [_unit(signal.resample_poly(noise - noise.mean(), up, down)) for up, down in _SPEEDS]
            for noise in recorded
        ]
        self._steady = [
            *(_band(rng, low, high) for low, high in ((0.05, 1), (0.5, 4), (1, 10))),
            *(0.5 * _band(rng, low, high) for low, high in ((4, 12), (8, 25), (20, 150), (0.5, 50))),
            _band(rng, 0.05, 175),
        ]
        self._pops = [0.6 * _pops(rng, rate, decay) for rate, decay in ((0.2, 0.5), (1, 0.15), (4, 0.3))]
        backgrounds = [speeds[1] for speeds in self._recorded] + self._steady[:3]
        self._movements = [_movement(rng, backgrounds) for _ in range(_MOVEMENTS)]

    def draw(self, rng: np.random.Generator, n: int, steady: bool = False) -> Wave:
        """`n` samples of one kind, sometimes with a little of another. `steady` noise is Gaussian."""
        noise = self._stretch(rng, self._steady if steady else self._choices(rng), n)
        if not steady and rng.random() < 0.4:
            return noise + self._stretch(rng, self._choices(rng), n) * np.float32(rng.uniform(0, 0.5))
        return noise

    def _choices(self, rng: np.random.Generator) -> list[Wave]:
        kind = rng.random()
        if self._recorded and kind > 0.8:
            return self._recorded[0 if rng.random() < 0.5 else rng.integers(len(self._recorded))]
        return self._movements if kind < 0.65 else self._steady + self._pops

    def _stretch(self, rng: np.random.Generator, choices: list[Wave], n: int) -> Wave:
        source = choices[rng.integers(len(choices))]
        first = rng.integers(len(source) - n) if len(source) > n else 0
        stretch = np.pad(source[first : first + n], (0, max(n - len(source), 0)), "reflect")
        stretch = stretch[:: rng.choice([1, 1, -1])]
        return stretch if rng.random() < 0.5 else -stretch
