"""What `reembed` and `rescore` share."""

from typing import TYPE_CHECKING, Annotated

import typer

from polarwatch.records import InputError

if TYPE_CHECKING:
    from polarwatch.storage.database import Connection

SetAsideOption = Annotated[
    bool,
    typer.Option(
        "--set-aside-sealed", help="Proceed although sealed results cannot be recomputed."
    ),
]


def refuse_if_sealed(db: "Connection", role: str) -> None:
    from polarwatch.storage.sealing import count_sealed

    if sealed := count_sealed(db, role):
        raise InputError(
            f"{sealed:,} sealed results have no text left, and cannot be compared with another "
            f"{role}'s. Pass --set-aside-sealed to keep them only in the views sealed_scores and "
            "sealed_results."
        )


def outcome(role: str, old: str | None, new: str, done: int) -> str:
    if old == new:
        return f"Mentions read: {done:,}. The {role} is still '{new}'."
    return (
        f"Mentions read: {done:,}. The {role} is now '{new}'. Workers with another stop at their "
        "next write, and adopt this one when they start again with --backend auto."
    )
