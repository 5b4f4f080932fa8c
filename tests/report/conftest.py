import numpy as np
import pytest

from patchbeat import Analysis
from patchbeat.events import EVENT, Kind, Span, Verdict


def _analysis(beats, labels, fs, duration, from_signal=True, **spans):
    """The events that a faultless core would give for these beats and spans."""
    beats = np.asarray(beats, dtype=np.int64)
    unreadable = np.reshape(spans.get("unreadable", ()), (-1, 2))
    stretch = np.searchsorted(unreadable[:, 0], beats / fs)

    def events(kind, samples, codes):
        made = np.zeros(len(samples), EVENT)
        made["kind"], made["sample"], made["code"] = kind, samples, codes
        return made

    parts = [
        events(Kind.BEAT, beats, np.diff(stretch, prepend=-1) == 0),
        events(Kind.LABEL, beats, [ord(label) for label in labels]),
        events(Kind.EPOCH, np.arange(30, duration + 1, 30) * fs, Verdict.NOT_AF),
    ]
    for name, edges in spans.items():
        samples = np.round(np.ravel(edges) * fs)
        parts.append(events(np.resize([Kind.ONSET, Kind.OFFSET], len(samples)), samples, Span[name.upper()]))
    return Analysis(np.concatenate(parts), fs, duration, "faultless", from_signal)


@pytest.fixture(scope="session")
def analysis_of():
    return _analysis


@pytest.fixture(scope="session")
def truth_of():
    def truth(wearer):
        recording = wearer.recording
        spans = {"af": wearer.af, "pause": wearer.pauses, "unreadable": wearer.lead_off}
        return _analysis(wearer.beats, wearer.labels, recording.fs, recording.duration, **spans)

    return truth
