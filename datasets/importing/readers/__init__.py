"""One reader for each kind of input that users bring."""
