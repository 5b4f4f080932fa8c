"""One live patch, read by a thread of its own whether or not any tab is open."""

import logging
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import asdict
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from patchbeat.dashboard.feed import Feed
from patchbeat.dashboard.traces import Traces
from patchbeat.dashboard.vitals import Vitals
from patchbeat.dashboard.wire import packed
from patchbeat.errors import InputError, PatchbeatError
from patchbeat.events import Kind
from patchbeat.link import Samples, Status, Stream, Update, open_source
from patchbeat.link.transport import Transport
from patchbeat.recording import Event
from patchbeat.tables import TablesLike

BLOCK_S = 0.04
_STATE_EVERY_S = 1.2  # a little over the period of the patch's own reports, so that one state serves both
_LISTED_NOTES = 100
_log = logging.getLogger("patchbeat")


class Patch:
    def __init__(
        self,
        source: str | Transport,
        number: int,
        folder: Path,
        on_saved: Callable[[Path], None],
        *,
        tables: TablesLike = None,
        lsl: bool = False,
    ) -> None:
        self.key = secrets.token_hex(4)
        self.feed = Feed(self.key)
        self.opened: Future[None] = Future()
        """Done once the patch has answered, or with the reason why it has not."""
        self._source, self._number, self._folder, self._on_saved = source, number, folder, on_saved
        self._tables, self._lsl = tables, lsl
        self._notes: deque[dict[str, Any]] = deque(maxlen=_LISTED_NOTES)
        self._commands = threading.RLock()
        self._stopping = threading.Event()
        self._recording_since = self._state_due = 0.0
        self._drawn_at = time.time()
        self._warning = self._over = ""
        self._thread = threading.Thread(target=self._run, name=f"patch {number}", daemon=True)
        self._thread.start()

    def describe(self) -> dict[str, Any]:
        about = self._stream.about
        return {
            "key": self.key,
            "name": about.subject or f"Patch {self._number}",
            "source": self._source if isinstance(self._source, str) else about.board,
            "board": about.board,
            "fs": about.fs,
            "leads": about.lead_names,
            "lanes": self._traces.lanes,
            "lsl": self._lsl,
        }

    def start_recording(self) -> None:
        with self._commands:
            self._refuse_if_over()
            self._folder.mkdir(parents=True, exist_ok=True)
            stem = f"patch{self._number}-{datetime.now():%Y%m%d-%H%M%S}"
            paths = (self._folder / f"{stem}{f'-{n}' if n > 1 else ''}.pbr" for n in count(1))
            self._stream.start_recording(next(path for path in paths if not path.exists()))
            self._recording_since, self._warning, self._state_due = time.time(), "", 0.0

    def stop_recording(self) -> None:
        with self._commands:
            path, status = self._stream.recording, self._stream.status
            if path is None:
                return
            try:
                self._stream.stop_recording()
            finally:
                self._on_saved(path)
                self._state_due = 0.0
            if status.behind_bytes or not status.connected:
                self._warn(
                    f"{path.name} lacks what the link missed. If the patch logged it, fetch it with "
                    f"`patchbeat record SOURCE --resume -o {path}`."
                )

    def mark(self, note: str) -> None:
        with self._commands:
            self._refuse_if_over()
            event = self._stream.mark("".join(filter(str.isprintable, " ".join(note.split()))) or "Mark")
            self._note(event, unsaved=self._stream.recording is None)
            for publish in self._publishers:
                publish(event)

    def stop(self) -> None:
        self._stopping.set()

    def join(self) -> None:
        # A patch that has not answered yet has no recording to close.
        if self.opened.done():
            self._thread.join()

    def _refuse_if_over(self) -> None:
        if self._over:
            raise InputError(self._over)

    def _warn(self, text: str) -> None:
        self._warning, self._state_due = text, 0.0
        _log.warning("%s", text)

    def _open(self, stack: ExitStack) -> None:
        self._stream: Stream = stack.enter_context(open_source(self._source, block=BLOCK_S, complete=False))
        about = self._stream.about
        self._traces, self._vitals = Traces(about, self._tables), Vitals(about.fs)
        self._publishers: list[Callable[[Update], None]] = []
        if self._lsl:
            from patchbeat.lsl import Outlet

            self._publishers.append(stack.enter_context(Outlet(about, f"patchbeat {self._number}")).push)

    def _run(self) -> None:
        with ExitStack() as stack:
            try:
                self._open(stack)
            except Exception as error:
                self.opened.set_exception(error)
                return
            self.opened.set_result(None)
            try:
                while not (self._stopping.is_set() or self._stream.finished):
                    self._turn()
                self._over = "The source has ended."
            except Exception as error:
                self._over = f"The source has failed: {error}"
                _log.error("%s", self._over, exc_info=not isinstance(error, PatchbeatError | OSError))
            self._save_what_there_is()
            self._publish_state()

    def _turn(self) -> None:
        try:
            updates = self._stream.read(0.1)
        except (PatchbeatError, OSError) as error:
            if self._stream.recording is None:
                raise
            # A full disk ends the recording, not the watch. Any other fault comes again at the next turn.
            self._save_what_there_is()
            self._warn(f"The recording has stopped: {error}")
            return
        for update in updates:
            if isinstance(update, Samples):
                self._draw(update)
            elif isinstance(update, Status):
                self._state_due = 0.0
            else:
                self._note(update)
            for publish in self._publishers:
                publish(update)
        if time.monotonic() >= self._state_due:
            self._publish_state()

    def _save_what_there_is(self) -> None:
        try:
            self.stop_recording()
        except (PatchbeatError, OSError) as error:
            self._warn(f"The recording could not be closed: {error}")

    def _draw(self, samples: Samples) -> None:
        self._vitals.push(samples)
        self._drawn_at = time.time()
        if (samples.events["kind"] >= Kind.ONSET).any():
            self._state_due = 0.0  # an episode is late enough by the time the patch reports it
        beats = self._vitals.labelled(samples)
        for first, lanes in self._traces.push(samples):
            self.feed.add_block(first=first, lanes=packed(lanes), beats=beats)
            beats = []

    def _note(self, event: Event, unsaved: bool = False) -> None:
        self._notes.append({"time": event.time, "text": event.text, "unsaved": unsaved})
        self._state_due = 0.0

    def _publish_state(self) -> None:
        self._state_due = time.monotonic() + _STATE_EVERY_S
        path, vitals = self._stream.recording, self._vitals.describe()
        self.feed.set_state(
            **asdict(self._stream.status),
            **vitals,
            unix=self._drawn_at,
            over=self._over,
            warning=self._warning,
            unmixing=self._traces.unmixing,
            notes=list(self._notes),
            recording=path and {"name": path.name, "since": self._recording_since},
        )
