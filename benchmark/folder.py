"""Where things lie in a results folder, and how they get there whole or not at all."""

import os
import re
import secrets
from pathlib import Path

from ..datasets.errors import CannotWrite
from .records import Recipe

RECORDS, TRIALS, PLANS, MODELS, WORK = "records", "trials", "plans", "models", ".work"
LOCKS = Path(WORK, "locks")


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    """Readers see the old file or the new one, also after a kill or a power cut."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise CannotWrite(f"Can't write {path}: {error.strerror}. Finished records are unharmed.") from error


def remove(path: Path) -> None:
    """Delete a file, with whatever a killed writer left of it."""
    for each in [path, *path.parent.glob(f".{path.name}.*.partial")]:
        each.unlink(missing_ok=True)


def keep_out_of_git(folder: Path) -> None:
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", b"*\n")


def run_key(recipe: Recipe, seed: int, trial: bool = False) -> str:
    """Names a piece of work. A trial differs from the run of its recipe, since it never scores the test split."""
    return f"trial-{recipe.run_id(seed)}" if trial else recipe.run_id(seed)


def record_path(recipe: Recipe, seed: int, trial: bool = False, failed: bool = False) -> Path:
    # A failure has a name of its own, so that copying one folder over another can't replace a finished run with it.
    name = f"{_safe(recipe.method)}-seed{seed}-{recipe.run_id(seed)}{'.failed' if failed else ''}.json"
    return Path(TRIALS if trial else RECORDS, _safe(recipe.data.name), name)


def model_path(recipe: Recipe, seed: int) -> Path:
    name = f"{_safe(recipe.data.name)}-{_safe(recipe.method)}-seed{seed}-{recipe.run_id(seed)}.safetensors"
    return Path(MODELS, name)


def checkpoint_path(key: str) -> Path:
    return Path(WORK, "checkpoints", f"{key}.safetensors")


def fits_path(recipe: Recipe, seed: int) -> Path:
    """The folder of what `fit` has trained on this dataset with this seed."""
    return Path(WORK, "fits", f"{_safe(recipe.data.fingerprint)}-seed{seed}")


def lock_path(key: str) -> Path:
    return LOCKS / f"{key}.lock"


def _safe(name: str) -> str:
    """Users' names as part of a file's name. The run id beside them keeps files apart."""
    return re.sub(r"[^A-Za-z0-9_.-]", "_", name).strip(".")[:80] or "_"
