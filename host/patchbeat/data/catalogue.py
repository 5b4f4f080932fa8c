"""The PhysioNet databases that patchbeat knows, and where they are kept."""

import os
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path


@dataclass(frozen=True)
class Entry:
    title: str
    credit: str
    project: str
    """The path under PhysioNet's /files/."""
    landmarks: tuple[str, ...]
    """Files by which a copy is known, whatever its folder is called."""
    subfolder: str = ""
    """Where the records are, if not at the project's top. It ends in a slash."""


CATALOGUE = {
    "mitdb": Entry(
        "MIT-BIH Arrhythmia", "Moody and Mark, 2001", "mitdb/1.0.0", ("100.atr", "207.atr", "234.atr")
    ),
    "nstdb": Entry(
        "MIT-BIH Noise Stress Test",
        "Moody, Muldrow and Mark, 1984",
        "nstdb/1.0.0",
        ("118e06.atr", "119e_6.atr"),
    ),
    "afdb": Entry(
        "MIT-BIH Atrial Fibrillation", "Moody and Mark, 1983", "afdb/1.0.0", ("04015.atr", "08455.atr")
    ),
    "ltafdb": Entry(
        "Long Term AF", "Petrutiu, Sahakian and Swiryn, 2007", "ltafdb/1.0.0", ("00.atr", "75.atr", "208.atr")
    ),
    "nsrdb": Entry(
        "MIT-BIH Normal Sinus Rhythm",
        "Beth Israel Hospital Arrhythmia Laboratory",
        "nsrdb/1.0.0",
        ("16265.atr", "19830.atr"),
    ),
    "afpdb": Entry("PAF Prediction Challenge", "Moody et al., 2001", "afpdb/1.0.0", ("n01c.qrs", "p02c.qrs")),
    "cinc2017": Entry(
        "2017 AF Classification Challenge",
        "Clifford et al., 2017",
        "challenge-2017/1.0.0",
        ("A00001.mat", "A00002.mat"),
    ),
    "svdb": Entry(
        "MIT-BIH Supraventricular Arrhythmia", "Greenwald, 1990", "svdb/1.0.0", ("800.atr", "894.atr")
    ),
    "qtdb": Entry("QT", "Laguna et al., 1997", "qtdb/1.0.0", ("sel30.q1c", "sele0612.q1c")),
    "vfdb": Entry(
        "MIT-BIH Malignant Ventricular Ectopy", "Greenwald, 1986", "vfdb/1.0.0", ("418.atr", "614.atr")
    ),
    "alarms2015": Entry(
        "2015 False Alarm Challenge",
        "Clifford et al., 2015",
        "challenge-2015/1.0.0",
        ("a104s.hea", "v101l.hea"),
        "training/",
    ),
}


def data_home() -> Path:
    """$PATCHBEAT_DATA, or else patchbeat's folder among the user's application data."""
    return Path(os.environ.get("PATCHBEAT_DATA") or user_data_path("patchbeat", appauthor=False)).expanduser()
