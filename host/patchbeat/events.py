"""The core's output records, as numpy sees them. device/core/event.h defines each field."""

from enum import IntEnum

import numpy as np

EVENT = np.dtype(
    [("sample", "<i8"), ("kind", "u1"), ("code", "u1"), ("a", "<i2"), ("b", "<i2"), ("c", "<i2")]
)
GAP = -(1 << 30)
"""The count that stands for a sample that was not taken, or taken with a lead off."""


class Kind(IntEnum):
    BEAT = 1
    LABEL = 2
    EPOCH = 3
    ONSET = 4
    OFFSET = 5


class Span(IntEnum):
    AF = ord("A")
    FLUTTER = ord("F")
    PAUSE = ord("P")
    POSSIBLE_PAUSE = ord("Q")
    UNREADABLE = ord("U")
    VT = ord("V")


class Verdict(IntEnum):
    NONE = 0
    NOT_AF = 1
    AF = 2
