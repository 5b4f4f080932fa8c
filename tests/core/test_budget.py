"""Counts under emulation are exact, so unlike times they can be tested."""

from patchbeat.tables import shipped_tables
from tools import bare_metal


def test_the_core_fits_a_cortex_m4():
    cost = bare_metal.measure("armv7emsp", bare_metal.wearer_counts(120), shipped_tables().blob)
    assert 100_000 < cost.per_second <= 450_000
    assert cost.code + cost.tables <= 56 * 1024
    assert cost.state <= 16 * 1024
