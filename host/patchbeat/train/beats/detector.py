"""The detector's three networks, each trained on what the core shows with the ones before it in place."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.neural_network import MLPClassifier

from patchbeat.tables import Tables
from patchbeat.train.beats.clips import Variety, make_clips
from patchbeat.train.beats.examples import collect, is_beat
from patchbeat.train.beats.fitting import fit, new_network
from patchbeat.train.beats.noise import NoiseBank
from patchbeat.train.beats.source import Source
from patchbeat.train.network import blank_network, pack_layers, quantize

_INPUTS = {"SHAP": 80, "MTCH": 48, "SEQN": 64}
_EARLIER_LOGIT = {"MTCH": 18, "SEQN": 0}  # the input that holds a quarter of the stage before's answer
_ONE_LEAD = Variety(sustained=(0.08, 0.03, 0.08), turns=0.2)
_EITHER = replace(_ONE_LEAD, two_leads=0.4)
_OR_NONE = replace(_EITHER, noise_only=0.03)
_FIRST, _LATER, _LAST = [(3e-3, 2), (3e-3, 4)], [(2e-3, 4)], [(1e-3, 4), (3e-4, 3), (1e-4, 1)]
# Every round draws so many hours of new clips.
# Later networks change what the core learns as it runs, so they get several.
_ROUNDS = [
    ("SHAP", _ONE_LEAD, 75, _FIRST),
    ("SHAP", _ONE_LEAD, 150, _LATER),
    ("SHAP", _ONE_LEAD, 200, _LAST),
    ("MTCH", _EITHER, 50, _FIRST),
    ("SEQN", _OR_NONE, 75, _FIRST),
    ("MTCH", _EITHER, 100, _LAST),
    ("SEQN", _OR_NONE, 125, _LATER),
    ("SEQN", _OR_NONE, 200, _LAST),
]


def _passing_on(tag: str) -> bytes:
    weights = np.zeros((_INPUTS[tag], 1))
    weights[_EARLIER_LOGIT[tag]] = 4
    return pack_layers([(weights, np.zeros(1))])


def train_detector(sources: Sequence[Source], noise: NoiseBank, effort: float) -> dict[str, MLPClassifier]:
    """The fitted networks by their tags."""
    networks = {"SHAP": new_network(32, 16), "MTCH": new_network(16, 16), "SEQN": new_network(32, 16)}
    untrained = {
        "SHAP": blank_network(_INPUTS["SHAP"], logit=-20),
        **{tag: _passing_on(tag) for tag in _EARLIER_LOGIT},
    }
    tables = Tables(untrained)
    for seed, (tag, variety, hours, schedule) in enumerate(_ROUNDS):
        clips = make_clips(sources, noise, variety, hours * effort, seed)
        fit(networks[tag], collect(clips, tables, tag, "beats", is_beat), schedule)
        tables = tables.replace({tag: quantize(networks[tag])})
    return networks
