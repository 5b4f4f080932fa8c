"""How each recording of a batch is read and analysed."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from patchbeat.io import source_files
from patchbeat.io.leads import LeadChoice
from patchbeat.report import review_path
from patchbeat.tables import Tables


@dataclass(frozen=True, eq=False)
class Settings:
    tables: Tables
    fs: float | None = None
    lead: LeadChoice = None
    classifier: str = "default"
    pdf: bool = False
    mixed: bool = False
    """Among several files, `fs` is only for those that need it: not for RR lists or other rates."""

    def fingerprint(self, source: Path) -> str:
        """Changes whenever the results could: with the recording, its review, a setting or the release."""
        files = [path for path in (*source_files(source), review_path(source)) if path.is_file()]
        stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        fs = self.fs and (float(self.fs), self.mixed)
        facts = (stamps, fs, self.lead, self.classifier, self.tables.hash, version("patchbeat"))
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]
