"""Fitting the network to what the running core shows it."""

from collections.abc import Iterator

import numpy as np
from sklearn.neural_network import MLPClassifier

from patchbeat.errors import InputError
from patchbeat.folds import TrainingRun
from patchbeat.tables import VENTRICULAR, Tables
from patchbeat.train.beats.clips import Clip, Variety, make_clips
from patchbeat.train.beats.examples import Examples, collect
from patchbeat.train.beats.noise import NoiseBank
from patchbeat.train.beats.source import Source
from patchbeat.train.network import as_float, blank_network, fit_stage, quantize
from patchbeat.train.ventricular.clips import RhythmSource, ending_in_episodes, recorded_clips
from patchbeat.train.ventricular.labels import Rhythm, rhythm_at
from patchbeat.train.ventricular.teachers import Teachers

_INPUTS = 80
# A QRS's width is the main sign of its origin, so clips are hardly sped up or slowed down.
_COMPOSED = Variety(
    two_leads=0.6, noisy=0.4, snr_db=(-3, 27), sustained=(0.25, 0.17, 0.03), speeds=(0.88, 1.15), seconds=80
)
_BEFORE_EPISODES = Variety(two_leads=0.6, noisy=0.2, mishaps=False, speeds=(0.88, 1.15), seconds=25)
# The network decides which beats the core learns from, and so what it is shown itself. Each round therefore
# draws new clips, with the network of the round before in place, and adds them to those it has.
_ROUNDS = (0.4, 1.0, 1.0)
_SCHEDULE = [(3e-3, 2), (1e-3, 2), (2e-4, 1)]  # learning rate, epochs


def _examples(
    teachers: Teachers, noise: NoiseBank, tables: dict[str, Tables], section: bytes, effort: float, seed: int
) -> Iterator[Examples]:
    """`tables` has, for each record's key, beat models that never saw its patient, as in use."""
    episodes = [RhythmSource.load(record) for record in teachers.episodes]

    def shown(clips: Iterator[Clip], beat_models: Tables) -> Examples:
        return collect(clips, beat_models.replace({VENTRICULAR: section}), VENTRICULAR, "default", rhythm_at)

    for models in dict.fromkeys(tables[record.key] for record in teachers.beats):
        sources = [Source.load(record) for record in teachers.beats if tables[record.key] is models]
        share = effort * len(sources) / len(teachers.beats)
        yield shown(make_clips(sources, noise, _COMPOSED, 130 * share, seed), models)
        before = make_clips(sources, noise, _BEFORE_EPISODES, 10 * share, seed)
        yield shown(ending_in_episodes(before, episodes, noise, seed), models)
    for records, hours in ((teachers.episodes, 30), (teachers.bedside, 20), (teachers.handheld, 20)):
        if records:
            clips = recorded_clips([RhythmSource.load(r) for r in records], noise, hours * effort, seed)
            yield shown(clips, tables[records[0].key])


def fit_network(
    teachers: Teachers, noise: NoiseBank, run: TrainingRun, effort: float
) -> tuple[MLPClassifier, Examples]:
    """The fitted network, and a sample of the last rows that it was fitted to."""
    tables = {key: run.held_out(key, ["beats"]) for key in teachers.keys}
    section = blank_network(_INPUTS, len(Rhythm))
    gathered: list[Examples] = []
    network = MLPClassifier(
        (32,), alpha=0.03, batch_size=256, warm_start=True, n_iter_no_change=1000, random_state=0
    )
    for seed, share in enumerate(_ROUNDS):
        gathered += _examples(teachers, noise, tables, section, share * effort, seed)
        features, labels = (np.concatenate(parts) for parts in zip(*gathered, strict=True))
        if len(np.unique(labels)) < len(Rhythm):
            raise InputError("These clips do not show every rhythm. Train with more effort, or more records.")
        for rate, epochs in _SCHEDULE:
            network.set_params(learning_rate_init=rate, max_iter=epochs)
            fit_stage(network, as_float(features), labels, np.ones(len(labels)))
        section = quantize(network)
    return network, (features[::20], labels[::20])
