from .checks import check
from .grid import Outcome, run
from .inference.prediction import predict
from .reporting import report
from .storage.states import Slot, status
from .tables import results, table

__all__ = ["Outcome", "Slot", "check", "predict", "report", "results", "run", "status", "table"]
