"""Where a build keeps what its next step needs: in memory, or in files of a folder of its own."""

import pickle
import secrets
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, eq=False)
class Kept[T]:
    """A value, or its file. Either can be sent to a worker process."""

    place: T | Path

    def load(self) -> T:
        if not isinstance(self.place, Path):
            return self.place
        with self.place.open("rb") as file:
            value: T = pickle.load(file)
        return value

    def discard(self) -> None:
        if isinstance(self.place, Path):
            self.place.unlink()


@dataclass(frozen=True)
class Spill:
    folder: Path | None = None  # must be closed to other users, since its files are unpickled

    def keep[T](self, value: T) -> Kept[T]:
        if self.folder is None:
            return Kept(value)
        path = self.new_path()
        with path.open("xb") as file:
            pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
        return Kept(path)

    def new_path(self) -> Path:
        assert self.folder
        return self.folder / secrets.token_hex(8)
