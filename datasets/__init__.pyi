from .dataset import Dataset, Features
from .errors import GraphshiftError
from .graphs import Batch, Graphs
from .split import Split

__all__ = ["Batch", "Dataset", "Features", "Graphs", "GraphshiftError", "Split"]
