"""Apply a saved model to new molecules or graphs."""

import sys
import warnings
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..text import printable_line
from .options import add_locations


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file that `run --save-models` wrote to OUT/models")
    add("file", type=Path, metavar="FILE", help="a table of molecules, or a file from dgl.save_graphs")
    add("--out", type=Path, metavar="CSV", help="where the predictions go (default: standard output)")
    add("--smiles", metavar="COLUMN", help="the column of molecules (default: found by its name or contents)")
    add("--method", metavar="METHOD", help="where a plug-in's code is: ./file.py or package.module:Class")
    add("--backbone", action="append", default=[], metavar="CLASS", help="where your own backbone is: ./net.py:Class")
    add_locations(parser)


def execute(args: Namespace) -> int:
    from ..inference.prediction import predict, to_csv

    with warnings.catch_warnings(record=True) as caught:
        code = {"method": args.method, "backbone": args.backbone}
        frame = predict(args.model, args.file, args.out, smiles=args.smiles, progress=True, **code)
    if args.out is None:
        sys.stdout.write(to_csv(frame))
    unit, failed = frame.columns[0], frame[frame["problem"] != ""]
    lines = [f"Warning: {warning.message}" for warning in caught]
    lines.append(f"Scored {len(frame) - len(failed):,} of {len(frame):,} rows" + (f": {args.out}" if args.out else "."))
    lines += [f"  {unit} {place}: {problem}" for place, problem in failed[[unit, "problem"]].head(10).to_numpy()]
    if len(failed) > 10:
        lines.append(f"  and {len(failed) - 10:,} more, each with its reason in the column 'problem'")
    print("\n".join(map(printable_line, lines)), file=sys.stderr)
    return int(len(failed) == len(frame))
