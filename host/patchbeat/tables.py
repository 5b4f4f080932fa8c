"""The model tables: named sections in one versioned, checksummed blob (docs/training.md)."""

from __future__ import annotations

import hashlib
import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from os import PathLike
from pathlib import Path

from patchbeat.errors import InputError

MAGIC = b"PBTB"
VERSION = 1
MAX_BYTES = 1 << 20
VENTRICULAR = "VENT"
_PREFIX = struct.Struct("<4sI")  # magic, CRC-32 of all that follows
_HEADER = struct.Struct("<HHI")  # version, section count, total size
_ENTRY = struct.Struct("<4sII")  # tag, offset, size
_DIRECTORY_AT = _PREFIX.size + _HEADER.size


@dataclass(frozen=True, eq=False)
class Tables:
    """Sections by their four-letter tags. They hold integers only, so loading them runs no code."""

    sections: Mapping[str, bytes]

    @classmethod
    def from_bytes(cls, blob: bytes, name: str = "The table blob") -> Tables:
        if len(blob) < _DIRECTORY_AT or not blob.startswith(MAGIC):
            raise InputError(f"{name} is not a patchbeat table file. `patchbeat train` writes one.")
        version, count, size = _HEADER.unpack_from(blob, _PREFIX.size)
        if version != VERSION:
            raise InputError(f"{name} has format version {version}; this patchbeat reads version {VERSION}.")
        directory_end = _DIRECTORY_AT + count * _ENTRY.size
        intact = _PREFIX.unpack_from(blob)[1] == zlib.crc32(blob[_PREFIX.size :])
        if size != len(blob) or directory_end > size or not intact:
            raise InputError(f"{name} is damaged: its size or checksum is wrong. Copy or train it again.")
        entries = _ENTRY.iter_unpack(blob[_DIRECTORY_AT:directory_end])
        return cls({tag.decode("latin-1"): blob[at : at + length] for tag, at, length in entries})

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Tables:
        with Path(path).open("rb") as file:
            return cls.from_bytes(file.read(MAX_BYTES), str(path))

    def replace(self, sections: Mapping[str, bytes]) -> Tables:
        """These tables with `sections` added or exchanged."""
        return Tables({**self.sections, **sections})

    @cached_property
    def blob(self) -> bytes:
        directory, body = b"", b""
        body_at = _DIRECTORY_AT + len(self.sections) * _ENTRY.size
        for tag, section in sorted(self.sections.items()):
            directory += _ENTRY.pack(tag.encode("latin-1"), body_at + len(body), len(section))
            body += section + bytes(-len(section) % 4)
        checked = _HEADER.pack(VERSION, len(self.sections), body_at + len(body)) + directory + body
        return _PREFIX.pack(MAGIC, zlib.crc32(checked)) + checked

    @cached_property
    def hash(self) -> str:
        """The first 16 hex digits of the blob's SHA-256, by which recordings and reports name it."""
        return hashlib.sha256(self.blob).hexdigest()[:16]


TablesLike = Tables | str | PathLike[str] | None


@cache
def shipped_tables() -> Tables:
    return Tables.from_bytes((files("patchbeat.models") / "tables.pbt").read_bytes(), "The shipped tables")


def as_tables(tables: TablesLike) -> Tables:
    """Tables as given, from a file, or the shipped ones for None.

    Tables that were trained without a model of ventricular rhythms get the shipped one, as the core needs it.
    """
    if tables is None:
        return shipped_tables()
    tables = tables if isinstance(tables, Tables) else Tables.load(tables)
    return tables if VENTRICULAR in tables.sections else _with_ventricular_model(tables)


@lru_cache(maxsize=16)  # a chain's first state is kept by the identity of its tables
def _with_ventricular_model(tables: Tables) -> Tables:
    return tables.replace({VENTRICULAR: shipped_tables().sections[VENTRICULAR]})
