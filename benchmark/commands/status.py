"""`graphshift status`."""

from argparse import ArgumentParser, Namespace

from .options import add_out, out_folder


def add_arguments(parser: ArgumentParser) -> None:
    add_out(parser)
    parser.add_argument("--all", action="store_true", help="list every run that isn't done, not only the first few")


def execute(args: Namespace) -> int:
    from ..standing import status, summary

    print(summary(status(out_folder(args)), everything=args.all))
    return 0
