"""Raw files: describing, downloading, verifying and reading them."""
