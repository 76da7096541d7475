from .dataset import Dataset, Features
from .errors import GraphshiftError
from .graphs import Batch, Graphs
from .loading import load
from .own import import_file, import_graphs
from .split import Split

__all__ = ["Batch", "Dataset", "Features", "Graphs", "GraphshiftError", "Split", "import_file", "import_graphs", "load"]
