from .core.dataset import Dataset, Features
from .core.graphs import Batch, Graphs
from .core.split import Split
from .errors import GraphshiftError
from .importing.importers import import_file, import_graphs
from .loading import load

__all__ = ["Batch", "Dataset", "Features", "Graphs", "GraphshiftError", "Split", "import_file", "import_graphs", "load"]
