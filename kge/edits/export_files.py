"""The files of one export, and a manifest that tells them from other files with similar names."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from kge.errors import OutputError, RunError
from kge.io.files import PathLike, hash_file, write_json
from kge.io.outputs import check_output


class ExportedFile(NamedTuple):
    path: Path
    format: str
    purpose: str  # A batch's `Purpose`, "rows" for a sheet, "entities", "input" or "changes".
    total: int  # The number of rows in a sheet, of entities in "entities", and otherwise of terms.


class ExportFiles:
    """Tracks the files of the exports to `output`, in a hidden manifest beside it.

    A file belongs to the previous export only while it has the digest that the manifest records.
    """

    def __init__(self, output: Path, inputs: Sequence[PathLike | None] = ()) -> None:
        self.output = output
        self._inputs = inputs
        self._manifest_path = output.with_name(f".{output.name}.kge.json")
        try:
            self._digests_by_name = msgspec.json.decode(
                self._manifest_path.read_bytes(), type=dict[str, str]
            )
        except OSError, msgspec.DecodeError:
            self._digests_by_name = {}

    def is_previous_file(self, path: Path) -> bool:
        digest = self._digests_by_name.get(path.name)
        return digest is not None and path.is_file() and hash_file(path) == digest

    def check_companion(self, path: Path) -> None:
        """Raise `OutputError` unless the export may write `path`, which the user did not name."""
        check_output(path, self._inputs)
        if path.exists() and not self.is_previous_file(path):
            raise OutputError(
                f"Exporting to {self.output} would also replace {path}, which was edited or "
                "belongs to another export. Move that file, or choose another output name."
            )

    def save_manifest(self, paths: Iterable[Path]) -> None:
        write_json(self._manifest_path, {path.name: hash_file(path) for path in paths})


def archive_file(path: Path, tag: str = "") -> Path:
    """Rename `path` to include `tag` and its modification time, and return the new path."""
    try:
        modified_at = datetime.fromtimestamp(path.stat().st_mtime)
        return path.replace(path.with_stem(f"{path.stem}.{tag}{modified_at:%Y%m%d-%H%M%S-%f}"))
    except OSError as error:
        raise RunError(f"Cannot rename the outdated export {path}: {error.strerror}.") from error
