"""Training the network that finds sustained ventricular tachycardia, flutter and fibrillation."""

from collections.abc import Sequence

from joblib import Parallel, delayed

from patchbeat import progress
from patchbeat.data import Database
from patchbeat.errors import InputError
from patchbeat.folds import TrainingRun
from patchbeat.tables import VENTRICULAR
from patchbeat.train.beats import noise_bank
from patchbeat.train.network import quantize
from patchbeat.train.onnx_export import to_onnx
from patchbeat.train.part import Fold, Part
from patchbeat.train.ventricular.card import NAME, write_card
from patchbeat.train.ventricular.fitting import fit_network
from patchbeat.train.ventricular.teachers import Teachers

FOLDS = 3


def train_ventricular(
    databases: Sequence[Database], run: TrainingRun, effort: float = 1.0, jobs: int = 1
) -> Part:
    """Fit the network on all patients, and again without each third of them.

    Parameters
    ----------
    databases : sequence of Database
        They must hold patients with audited beats, and patients with episodes marked (VT, VFL or VF).
    run : TrainingRun
        Gives the beat models, which the network's inputs come from.
    effort : float
        Scales the hours of clips.
    jobs : int
        Processes.

    Returns
    -------
    Part
    """
    teachers = Teachers.among(databases)
    groups = [teachers, *map(teachers.without_third, range(FOLDS))]
    if not all(group.beats and group.episodes for group in groups):
        raise InputError(
            "Training the model of ventricular rhythms takes several patients with audited beats, and "
            f"several with episodes marked (VT, (VFL or (VF. There are {len(teachers.beats)} and "
            f"{len(teachers.episodes)} such records. Add mitdb and vfdb."
        )
    noise = noise_bank(databases)
    runs = Parallel(jobs, return_as="generator")(
        delayed(fit_network)(group, noise, run, effort) for group in groups
    )
    (network, examples), *others = progress.track(runs, "Training the VT model", len(groups))
    folds = [
        Fold(group.keys, {VENTRICULAR: quantize(other)})
        for group, (other, _) in zip(groups[1:], others, strict=True)
    ]
    section, model = quantize(network), to_onnx(network, NAME)
    card = write_card(network, model, section, examples, teachers.keys)
    return Part(
        "ventricular", {VENTRICULAR: section}, teachers.keys, folds, card, {f"onnx/{NAME}.onnx": model}
    )
