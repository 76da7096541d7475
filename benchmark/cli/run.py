"""`graphshift run`."""

import shlex
import signal
import sys
import threading
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from ...methods.catalog import BUILT_IN
from ..text import printable_lines
from ..workers.process_group import suspend
from .options import add_locations, add_out

_RESUME = "Run the same command again to resume."


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which stops a grid as Ctrl-C does."""


def add_arguments(parser: ArgumentParser) -> None:
    add_out(parser)
    grid = parser.add_argument_group("what to run")
    several = partial(grid.add_argument, nargs="+", action="extend")
    several(
        "--methods",
        metavar="METHOD",
        help=f"{', '.join(BUILT_IN)}, ./file.py, package.module:Class or an entry point (default: the first eight)",
    )
    several("--datasets", metavar="NAME", help="datasets, families or ./file.py:function (default: the protocol's)")
    grid.add_argument("--seeds", type=int, metavar="N", help="run seeds 1 to N (default: the protocol's)")
    grid.add_argument("--epochs", type=int, metavar="N", help="train for at most N epochs")
    several(
        "--set",
        default=[],
        metavar="NAME=VALUE",
        help="change a setting, as in dlg.alpha=0.3, erm.lr=3e-4 or lr=3e-4; with commas, one row for each value",
    )
    grid.add_argument("--trials", type=int, metavar="N", help="first tune every method with N trials, on validation")
    grid.add_argument(
        "--baselines",
        metavar="shipped|DIR",
        help="copy finished runs from the shipped results or from a results folder, and train only the others",
    )
    grid.add_argument("--save-models", action="store_true", help="keep each run's selected weights, for `predict`")
    grid.add_argument("--dry-run", action="store_true", help="list what would train, with an estimate of the time")

    add = parser.add_argument_group("where and for how long").add_argument
    add(
        "--workers",
        type=int,
        metavar="N",
        help="runs at one time (default: as cores and memory allow); 0 trains in this process",
    )
    add("--threads", type=int, default=1, metavar="N", help="threads per run, which scores depend on (default: 1)")
    add("--device", nargs="+", default=["cpu"], help="cpu, cuda, or several GPUs, as in cuda:0 cuda:1 (default: cpu)")
    add("--runs-per-gpu", type=int, default=2, metavar="N", help="runs that share one GPU (default: 2)")
    add("--deterministic", action="store_true", help="use only torch operations that repeat exactly, also on a GPU")
    add("--ray", metavar="ADDRESS", help="train on a Ray cluster: auto, HOST:PORT or ray://HOST:PORT")
    add("--shard", metavar="I/N", help="train only part I of N, counted from 1")
    add("--max-time", metavar="TIME", help="stop cleanly within this time, as in 45m, 8h or 08:00:00")
    add(
        "--checkpoint-seconds",
        type=float,
        default=60,
        metavar="S",
        help="time between a run's checkpoints; 0 saves every epoch (default: 60)",
    )
    add("--log", metavar="tensorboard", help="write each run's losses and validation scores as it trains")
    add_locations(parser)


def execute(args: Namespace) -> int:
    started = time.monotonic()
    try:
        with _handling_signals():
            from ..planning.overrides import parse
            from ..planning.request import parse_duration

            options = {name: value for name, value in vars(args).items() if name != "set"}
            settings = parse(args.set)
            limit = None if args.max_time is None else parse_duration(args.max_time)
            from ..grid import run

            # Importing torch takes seconds, and a queue counts them.
            options["max_time"] = limit and max(0.001, limit - (time.monotonic() - started))
            outcome = run(**options, settings=settings)
    except KeyboardInterrupt as stop:
        print(f"Stopped. Finished runs and checkpoints are kept. {_RESUME}", file=sys.stderr)
        return 128 + (signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT)

    print(outcome.text, flush=True)
    notes = list(outcome.unavailable.values())
    if outcome.failures:
        notes += [f"{len(outcome.failures)} of the runs failed, and the same command tries them again:"]
        notes += [f"  {failure}" for failure in outcome.failures]
        command = shlex.join(["graphshift", "status", "--failures", "--out", str(outcome.out)])
        notes += [f"To see their tracebacks and curves: {command}"]
    if args.dry_run and outcome.unavailable:
        notes += ["A dry run downloads nothing, and its count leaves these datasets out."]
    if not args.dry_run:
        if outcome.remaining:
            notes += [f"Stopped for --max-time, with {outcome.remaining} still to train. {_RESUME}"]
        notes += [f"Records and tables are in {outcome.out}."]
    if notes:
        print("", *map(printable_lines, notes), sep="\n", file=sys.stderr)
    return int(bool(outcome.failures or (outcome.unavailable and args.datasets)))


@contextmanager
def _handling_signals() -> Iterator[None]:
    def stop(*_: object) -> None:
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {signal.SIGTERM: stop, signal.SIGTSTP: suspend}
    previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
