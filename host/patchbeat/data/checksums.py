"""SHA256SUMS.txt, as PhysioNet publishes one for each database."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from patchbeat import progress
from patchbeat.atomic import atomic_path

MANIFEST = "SHA256SUMS.txt"
Sums = dict[str, str]
"""File name to digest."""


def parse(text: str, subfolder: str = "") -> Sums:
    """The files directly in `subfolder`. Only plain names are taken, so that no path can leave the folder."""
    line = rf"(?m)^([0-9a-f]{{64}}) +\*?(?:\./)?{re.escape(subfolder)}(\w[\w.+-]*)\r?$"
    lines = re.findall(line, text, re.ASCII)
    return {name: digest for digest, name in lines if name != MANIFEST}


def load(folder: Path) -> Sums:
    return parse((folder / MANIFEST).read_text(errors="replace")) if (folder / MANIFEST).is_file() else {}


def save(folder: Path, sums: Sums) -> None:
    with atomic_path(folder / MANIFEST) as scratch:
        scratch.write_text("".join(f"{digest} {name}\n" for name, digest in sorted(sums.items())))


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def compute(files: Iterable[Path]) -> Sums:
    return {file.name: digest_of(file) for file in progress.track(list(files), "Checksums")}


def faulty(folder: Path, sums: Sums) -> list[str]:
    """The names of the files that are missing or differ."""
    found = compute(folder / name for name in sums if (folder / name).is_file())
    return [name for name, digest in sums.items() if found.get(name) != digest]
