"""Tables as Markdown, LaTeX, CSV and terminal text."""

from .markup import as_latex, as_markdown, latex_sheet, markdown_sheet
from .spreadsheet import as_csv, csv_file, csv_sheet
from .terminal import as_terminal

__all__ = ["as_csv", "as_latex", "as_markdown", "as_terminal", "csv_file", "csv_sheet", "latex_sheet", "markdown_sheet"]
