"""Which records can teach the model of ventricular rhythms, and what each teaches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchbeat.data import Database, LabelledRecord
from patchbeat.data.splits import third_of
from patchbeat.evaluate.dangerous import has_ventricular_labels
from patchbeat.train.beats import teaches_beats

_SUSTAINED_S = 6.0
_HANDHELD_STEP = 3  # a third of the 2017 Challenge's thousands of recordings shows its noise well enough


def _is_free_of_episodes(record: LabelledRecord) -> bool:
    """A false alarm is artifact. A true one for a slow or a fast rate must not pass for VT."""
    alarm = record.alarm
    return alarm is not None and (not alarm.is_true or alarm.kind in ("Bradycardia", "Tachycardia"))


def _shows_episodes(record: LabelledRecord) -> bool:
    """Short runs among annotated beats are seen often enough in the clips made of those beats."""
    if record.rhythm_file is None or not has_ventricular_labels(record):
        return False
    return (
        record.beats is None
        or np.ptp(np.concatenate([record.vt, record.flutter]), axis=1).max() > _SUSTAINED_S
    )


@dataclass(frozen=True)
class Teachers:
    beats: list[LabelledRecord]
    """With audited beats, from which tachycardias are composed."""
    episodes: list[LabelledRecord]
    """With real episodes, marked by their rhythm."""
    bedside: list[LabelledRecord]
    handheld: list[LabelledRecord]
    """These two have no episode, and much real artifact."""

    @classmethod
    def among(cls, databases: Sequence[Database]) -> Teachers:
        records = [record for database in databases for record in database.records]
        return cls(
            teaches_beats(databases),
            [r for r in records if _shows_episodes(r)],
            [r for r in records if _is_free_of_episodes(r)],
            [r for r in records if r.verdict][::_HANDHELD_STEP],
        )

    def without_third(self, third: int) -> Teachers:
        return Teachers(
            *([r for r in records if third_of(r.key) != third] for records in vars(self).values())
        )

    @property
    def keys(self) -> list[str]:
        return sorted({record.key for records in vars(self).values() for record in records})
