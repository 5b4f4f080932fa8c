"""Arithmetic on spans of time and on runs of beats."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from patchbeat.result import Spans

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]


def seconds_between(spans: Spans, edges: ArrayLike, weights: Floats | float = 1.0) -> Floats:
    """How long the spans last between each edge and the next, each counted by its weight."""
    elapsed = np.cumsum(np.column_stack([np.zeros(len(spans)), (spans[:, 1] - spans[:, 0]) * weights]))
    return np.diff(np.interp(np.asarray(edges, float), np.append(-1.0, spans), np.append(0.0, elapsed)))


def overlaps(starts: Floats, ends: Floats, spans: Spans) -> Mask:
    """Whether each stretch from a start to an end shares time with a span. Touching one is not enough."""
    begun = np.searchsorted(np.sort(spans[:, 0]), ends, side="left")
    return begun > np.searchsorted(np.sort(spans[:, 1]), starts, side="right")


def chains(members: Indices, linked: Mask) -> tuple[Indices, Indices, Indices]:
    """First member, last member and size of each group; `linked[i]` joins member i to the next."""
    if not len(members):
        return members, members, members
    firsts = np.flatnonzero(np.append(True, ~linked))
    sizes = np.diff(firsts, append=len(members))
    return members[firsts], members[firsts + sizes - 1], sizes
