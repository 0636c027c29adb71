"""A live monitor of semantic polarization in broadcast and social media."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Audit",
    "Explanation",
    "InputError",
    "ReadOptions",
    "Record",
    "Score",
    "Span",
    "Study",
    "Term",
    "analyze",
    "discover",
    "draw_audit",
    "explain",
    "load_study",
    "mentions",
    "read_audit",
    "regard",
    "regard_by_group",
]

if TYPE_CHECKING:
    from polarwatch.api import (
        analyze,
        discover,
        draw_audit,
        explain,
        mentions,
        read_audit,
        regard,
        regard_by_group,
    )
    from polarwatch.ingest.files import ReadOptions
    from polarwatch.records import InputError, Record, Span
    from polarwatch.report.audit import Audit
    from polarwatch.report.explanation import Explanation
    from polarwatch.results import Score, Term
    from polarwatch.study import Study, load_study
else:

    def __getattr__(name: str) -> object:
        """Import on first use, so that the command line does not wait for numpy and scipy."""
        if name not in __all__:
            raise AttributeError(f"module 'polarwatch' has no attribute {name!r}")
        return getattr(import_module("polarwatch.api"), name)

    def __dir__() -> list[str]:
        return __all__
