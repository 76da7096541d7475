"""Training and scoring one method on one dataset. It names no method or dataset."""
