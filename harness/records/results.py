"""The records of one command."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from harness.records.record import Record

if TYPE_CHECKING:
    import pandas as pd


class Results(list[Record]):
    """A list of records, with the folder that holds them."""

    def __init__(
        self,
        records: Iterable[Record] = (),
        folder: Path | None = None,
        problems: Iterable[str] = (),
    ) -> None:
        super().__init__(records)
        self.folder = folder
        self.problems = list(problems)  # a line for each record that could not be read

    def to_frame(self) -> "pd.DataFrame":
        """Return a table with a row for each record."""
        import pandas as pd

        return pd.DataFrame([record.to_dict() for record in self])
