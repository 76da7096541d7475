"""A run's losses and validation scores as they reach the driver, which may also write them for TensorBoard."""

import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...datasets.errors import GraphshiftError, check_names
from ..storage.files import log
from ..text import printable_line
from .messages import CurvesGrew

LOGS = ("tensorboard",)


def check_log(name: str) -> None:
    check_names("--log", [name], LOGS)
    if find_spec("tensorboard") is None:
        raise GraphshiftError("--log tensorboard needs the extra 'tensorboard'. Run: pip install tensorboard")


def rounded(curves: dict[str, list[float]]) -> dict[str, list[float]]:
    """As a record keeps them."""
    return {name: [float(f"{value:.5g}") for value in curve] for name, curve in curves.items()}


class LiveCurves:
    """Of one attempt at a run. A worker's thread adds to them, and the scheduler's thread closes them."""

    def __init__(self, log_folder: Path | None) -> None:
        self.log_folder, self.lock = log_folder, threading.Lock()
        self.values: dict[str, list[float]] = {}
        self.writer: Any = None

    def add(self, news: CurvesGrew) -> None:
        with self.lock:
            for name, values in news.curves.items():
                self.values.setdefault(name, [0.0] * news.start).extend(values)
            try:
                if self.log_folder:
                    self._write(news)
            except OSError as error:
                log.warning(printable_line(f"Can't write to {self.log_folder}: {error}. The run continues unlogged."))
                self.log_folder = None

    def facts(self) -> dict[str, Any]:
        """For the record of a run that has failed."""
        with self.lock:
            return {"curves": rounded(self.values), "epochs": len(self.values.get("val", []))}

    def close(self) -> None:
        with self.lock, suppress(OSError):
            self.log_folder = None
            if self.writer:
                self.writer.close()

    def _write(self, news: CurvesGrew) -> None:
        if self.writer is None:
            from torch.utils.tensorboard import SummaryWriter

            # Each attempt writes its curves from the first epoch, and TensorBoard then drops the earlier attempts.
            self.writer = SummaryWriter(str(self.log_folder), purge_step=1)
        for name, values in news.curves.items():
            for epoch, value in enumerate(values, news.start + 1):
                self.writer.add_scalar(printable_line(name), value, epoch)
        self.writer.flush()
