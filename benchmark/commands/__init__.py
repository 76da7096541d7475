"""One module per command, each with `add_arguments(parser)` and `execute(args)`. Importing one is cheap."""
