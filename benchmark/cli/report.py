"""Write one HTML page of tables and figures from the records in --out."""

from argparse import ArgumentParser, Namespace

from .options import add_out, out_folder


def add_arguments(parser: ArgumentParser) -> None:
    add_out(parser)


def execute(args: Namespace) -> int:
    from ..reporting import report

    print(f"Wrote {report(out_folder(args))}, and its figures as PNG and PDF in figures/ beside it.")
    return 0
