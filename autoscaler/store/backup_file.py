"""The backup file: gzipped JSON lines, as docs/operations/backups.md describes them."""

import gzip
import hashlib
import json
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, Field, TypeAdapter, ValidationError

from autoscaler.errors import UserError

VERSION = 1

_MAX_LINE = 512 * 1024**2  # a list is one line, and `adjustments` holds every bill
_GZIP = b"\x1f\x8b"


class Header(BaseModel):
    """The first line of a backup file: its versions, and when it was taken."""

    autoscaler_backup: int
    format: int
    """The format of the data, as in `autoscaler:format`."""
    taken_at: AwareDatetime


class _Key(BaseModel):
    key: str
    expires_at: int | None = None
    """In milliseconds since 1970."""


class Text(_Key):
    """A Redis key of type string, as a line of a backup file."""

    type: Literal["string"]
    value: str


class _Members(_Key):
    type: Literal["list", "set"]
    value: list[str] = Field(min_length=1)


class _Fields(_Key):
    type: Literal["hash", "zset"]
    value: dict[str, str] = Field(min_length=1)


class _Entries(_Key):
    type: Literal["stream"]
    value: dict[str, dict[str, str]] = Field(min_length=1)


Part = Text | _Members | _Fields | _Entries
"""One line of a key's content. A large key takes several lines."""

PART = TypeAdapter[Part](Annotated[Part, Field(discriminator="type")])


class _Trailer:
    """The file's last line: the count and the checksum of the lines before it."""

    def __init__(self) -> None:
        self.lines, self._digest = 0, hashlib.sha256()

    def add(self, line: bytes) -> None:
        self.lines += 1
        self._digest.update(line + b"\n")

    def line(self) -> bytes:
        trailer = {"lines": self.lines, "sha256": self._digest.hexdigest()}
        return json.dumps(trailer, separators=(",", ":")).encode()


@contextmanager
def writing(path: Path) -> Iterator[Callable[[Header | Part], None]]:
    """Yields a function that writes a line. The file appears atomically, readable only by its
    owner.
    """
    trailer = _Trailer()

    def write(record: Header | Part) -> None:
        trailer.add(line := record.model_dump_json(exclude_none=True).encode())
        zipped.write(line + b"\n")

    try:
        if path.exists() and not path.is_file():
            raise UserError(f"{path} is not a plain file. Name one, such as backup.jsonl.gz.")
        with NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as file:
            try:
                with gzip.GzipFile("", "wb", 6, file) as zipped:
                    yield write
                    zipped.write(trailer.line() + b"\n")
                file.flush()
                os.fsync(file.fileno())
                Path(file.name).replace(path)
            finally:
                Path(file.name).unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}. Choose another place.") from None


def check(path: Path, data_format: int) -> Header:
    """Verifies the whole file, and returns its header."""
    try:
        first = json.loads(next(_lines(path), b""))
        versions = int(first["autoscaler_backup"]), int(first.get("format", 0))
    except (ValueError, TypeError, KeyError, ArithmeticError, RecursionError):
        fix = "Name a file that 'autoscaler backup' wrote."
        raise UserError(f"{path} is not a backup. {fix}") from None
    for what, found, known in zip(
        ("a backup of version", "data of format"), versions, (VERSION, data_format), strict=True
    ):
        if found > known:
            raise UserError(
                f"{path} holds {what} {found}, and this release reads up to {known}. "
                "Restore it with the release that wrote it, or a later one."
            )
    for _ in parts(path):
        pass
    try:
        return Header.model_validate(first)
    except ValidationError:
        raise _damaged(path, "its first line is incomplete") from None


def parts(path: Path) -> Iterator[Part]:
    """Yields the file's keys. Raises UserError, after the last at the latest, if it is damaged."""
    trailer, lines = _Trailer(), _lines(path)
    trailer.add(next(lines, b""))
    for line in lines:
        if line.startswith(b'{"lines":'):
            if line != trailer.line() or next(lines, None):
                raise _damaged(path, "its checksum does not match")
            return
        trailer.add(line)
        try:
            yield PART.validate_json(line)
        except ValidationError:
            raise _damaged(path, f"line {trailer.lines} is not a key") from None
    raise _damaged(path, "its end is missing")


def _lines(path: Path) -> Iterator[bytes]:
    """Yields the lines, even of a file that was unzipped and then saved by an editor."""
    try:
        with path.open("rb") as file:
            source = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP) else file
            while line := source.readline(_MAX_LINE):
                if line := line.removeprefix(b"\xef\xbb\xbf").strip():
                    yield line
    except EOFError:
        raise _damaged(path, "its end is missing") from None
    except (gzip.BadGzipFile, zlib.error):
        raise _damaged(path, "it cannot be unzipped") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}. Check the path.") from None


def _damaged(path: Path, how: str) -> UserError:
    return UserError(f"{path} is damaged or was edited: {how}. Copy it again, or use another.")
