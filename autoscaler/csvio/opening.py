"""Opens a CSV file as text, whether it is gzipped, UTF-8, UTF-16 or Windows-1252."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from autoscaler.errors import UserError

Progress = Callable[[int], None]
"""A callback that gets the number of bytes of each read."""

_GZIP = b"\x1f\x8b"
_NOT_CSV = {
    b"PK\x03\x04": "a workbook or a zip archive. Save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save it as CSV",
    b"PAR1": "a Parquet file. Export it as CSV",
    b"%PDF": "a PDF document. Export the data as CSV",
}


def _as_windows_1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Excel's plain "CSV" is Windows-1252, and a stream may show that only on its last line.
codecs.register_error("as-windows-1252", _as_windows_1252)


class _Watched(io.FileIO):
    progress: Progress | None = None

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer) or 0
        if self.progress and count:
            self.progress(count)
        return count


@contextmanager
def open_text(path: Path, progress: Progress | None = None) -> Iterator[TextIO]:
    try:
        with _Watched(path) as raw:
            raw.progress = progress
            disk = io.BufferedReader(raw, 1 << 18)
            stream = gzip.GzipFile(fileobj=disk) if disk.peek().startswith(_GZIP) else disk
            start = stream.peek(4)[:4]
            if start in _NOT_CSV:
                raise UserError(f"{path} is {_NOT_CSV[start]}.")
            if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                yield io.TextIOWrapper(stream, "utf-16", newline="")
            else:
                yield io.TextIOWrapper(stream, "utf-8-sig", "as-windows-1252", newline="")
    except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError):
        raise UserError(f"{path} is damaged or cut short. Download or save it again.") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}.") from None
