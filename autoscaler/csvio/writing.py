"""Writes CSV that is safe to open in a spreadsheet, and replaces files atomically."""

import csv
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain
from numbers import Number
from pathlib import Path
from typing import TextIO

from autoscaler.errors import UserError

# Text that already looks escaped is escaped again, so that `unescaped` is an exact inverse.
_FORMULA = re.compile(r"'*(\s*[=+@-]|[\t\r])")
_STANDARD = {"/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}


def write_rows(file: TextIO, heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes a header and rows. None is an empty cell.

    Pass numbers as numbers: the text '-1' would be escaped, as a possible formula.
    """
    plain = csv.writer(file, lineterminator="\n")
    # Before Python 3.13 a carriage return is left unquoted, and would start a new row.
    quoted = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in chain([heads], rows):
        cells = [_cell(value) for value in row]
        (quoted if "\r" in "".join(cells) else plain).writerow(cells)


def _cell(value: object) -> str:
    if isinstance(value, Decimal):
        return f"{value:f}"
    text = "" if value is None else str(value)
    return f"'{text}" if _FORMULA.match(text) and not isinstance(value, Number) else text


def unescaped(cell: str) -> str:
    """Removes the escaping that `write_rows` adds to text that looks like a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Yields a file that replaces `path` if the block succeeds."""
    try:
        if stream := _stream(path):
            with stream:
                yield stream
            return
        target = path.resolve()
        draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}")
        try:
            with draft.open("x", encoding="utf-8", newline="") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise  # the reader has seen enough, which is no mistake
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}. Choose another path.") from None


def _stream(path: Path) -> TextIO | None:
    """Opens a pipe or a device for writing. Returns None for a regular file, which can
    be replaced.
    """
    name = _STANDARD.get(str(path), str(path))
    if descriptor := re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]{1,5})", name):
        # If it were opened again, a redirected stdout would have two offsets, and overwrite itself.
        return os.fdopen(os.dup(int(descriptor[1])), "w", encoding="utf-8", newline="")
    if path.exists() and not path.is_file():
        return path.open("w", encoding="utf-8", newline="")
    return None
