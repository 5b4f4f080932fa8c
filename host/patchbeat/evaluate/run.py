"""Choosing the tables that an evaluation can give."""

from collections.abc import Iterator, Sequence

from rich.table import Table

from patchbeat.data import open_database
from patchbeat.data.catalogue import CATALOGUE, data_home
from patchbeat.errors import InputError
from patchbeat.evaluate.af import af_table
from patchbeat.evaluate.af_reference import reference_of
from patchbeat.evaluate.beat_tables import beat_tables
from patchbeat.evaluate.beats import has_beats_to_score, score_beats
from patchbeat.evaluate.dangerous_tables import dangerous_tables
from patchbeat.evaluate.summary import figure_table, figures
from patchbeat.folds import TrainingRun


def database_tables(
    source: str, run: TrainingRun, leads: int | None, classifier: str, from_beats: bool
) -> Iterator[Table]:
    """Beat, VT and AF tables for one database, as far as its annotations go.

    With `leads` None, beats are scored on lead 0, as published figures are, and rhythms on both leads.
    """
    database = open_database(source)
    beats = not from_beats and any(map(has_beats_to_score, database.records))
    if beats:
        yield from beat_tables(database.name, score_beats(database, run.held_out, leads or 1), leads or 1)
    others = [] if from_beats else list(dangerous_tables(database, run.held_out, leads or 2))
    yield from others
    if not (beats or others) or any(map(reference_of, database.records)):
        yield af_table(
            database, run.held_out, classifier, "beats" if from_beats else "lead0" if leads == 1 else "best"
        )


def target_table(sources: Sequence[str], run: TrainingRun) -> Table:
    """The targets for these databases, or for all that `patchbeat data` holds."""
    sources = sources or [name for name in CATALOGUE if (data_home() / name).is_dir()]
    databases = {database.name: database for database in map(open_database, sources)}
    if not (rows := figures(databases, run)):
        raise InputError(
            "The targets are for PhysioNet's databases, and none is here. "
            "Get one with `patchbeat data get mitdb`, or name a folder to score."
        )
    table = figure_table(rows)
    if absent := [name for name in CATALOGUE if name not in (*databases, "alarms2015")]:
        table.caption = f"Not scored: {', '.join(absent)}."
    return table
