"""A user's own data as a dataset: a table of molecules, a `dgl.save_graphs` file, or a list of DGLGraphs."""

from .building import Imported
from .importers import import_file, import_graphs

__all__ = ["Imported", "import_file", "import_graphs"]
