"""The `graphshift` command, for use from a checkout."""

import sys
from importlib.util import find_spec

if __name__ == "__main__":
    if find_spec("graphshift") is None:
        sys.exit("graphshift isn't installed for this Python. Run `make setup`, then `source .venv/bin/activate`.")
    from graphshift.benchmark.cli import main

    sys.exit(main())
