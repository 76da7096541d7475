"""Write the leaderboard and the other tables from the records in --out."""

from argparse import ArgumentParser, Namespace

from .options import add_out, out_folder


def add_arguments(parser: ArgumentParser) -> None:
    add_out(parser)


def execute(args: Namespace) -> int:
    from ..tables import table

    out = out_folder(args)
    print(table(out))
    print(f"\nWritten to {out}: table1.md, table1.tex, table1.csv, runs.csv and tables/")
    return 0
