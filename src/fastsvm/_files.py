"""Text files, compressed according to their names, and written whole or not at all."""

import bz2
import gzip
import lzma
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

Name: TypeAlias = str | os.PathLike[str]
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def _opener(path: Name) -> Any:
    return _OPENERS.get(Path(path).suffix.lower(), open)


@contextmanager
def reading(path: Name) -> Iterator[IO[str]]:
    """Bytes that are not UTF-8 are harmless in a comment, and show up in an error elsewhere."""
    with _opener(path)(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        try:
            yield file
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"{path}: cannot be read to its end: {error}.") from error


@contextmanager
def replacing(path: Name) -> Iterator[Path]:
    """An empty file, which takes the place of `path` unless the body raises."""
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder, not a file.")
    if target.exists() and (not target.is_file() or target.parent == Path("/dev")):
        yield target  # a pipe or a device
        return
    target = target.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing(path: Name) -> Iterator[IO[str]]:
    with replacing(path) as draft, _opener(path)(draft, "at", encoding="ascii") as file:
        yield file
