"""Text files, compressed according to their names, and written whole or not at all."""

import bz2
import errno
import gzip
import io
import lzma
import os
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import IO, Any, TypeAlias

Name: TypeAlias = str | os.PathLike[str]
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_STANDARD_OUTPUT = "standard output"
_STREAMS = "/dev", "/dev/fd", "/proc/self/fd"


def _opener(path: Name) -> Any:
    return _OPENERS.get(Path(path).suffix.lower(), open)


def kind_of(path: Name) -> str:
    """Its suffix in lower case, before any that names a compression."""
    name = Path(os.fspath(path).lower())
    return Path(name.stem).suffix if name.suffix in _OPENERS else name.suffix


@contextmanager
def reading_bytes(path: Name) -> Iterator[IO[bytes]]:
    with _opener(path)(path, "rb") as file:
        try:
            yield file
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"{path}: cannot be read to its end: {error}.") from error


@contextmanager
def reading(path: Name) -> Iterator[IO[str]]:
    """Bytes that are not UTF-8 are harmless in a comment, and show up in an error elsewhere."""
    with reading_bytes(path) as raw, io.TextIOWrapper(raw, "utf-8-sig", "replace") as file:
        yield file


@contextmanager
def replacing(path: Name) -> Iterator[Path]:
    """An empty file of the same name, which takes the place of `path` unless the body raises."""
    target = Path(path)
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise IsADirectoryError(f"{path} is a folder, not a file.")
    if target.exists() and (not target.is_file() or str(target.parent) in _STREAMS):
        yield target  # a pipe, a device, or a stream that the shell has opened
        return
    target = target.resolve()
    # On Windows, tempfile's folder would leave the file to its owner alone, and it retries for
    # hours where it may not write.
    folder = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        folder.mkdir(0o777 if sys.platform == "win32" else 0o700)
    except OSError as error:
        raise OSError(error.errno, os.strerror(error.errno or 0), os.fspath(path)) from None
    try:
        (draft := folder / target.name).touch()
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _naming(path: Name) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:  # as for a full disk
            error.filename = os.fspath(path)
        raise


@contextmanager
def writing(path: Name) -> Iterator[IO[str]]:
    with (
        _naming(path),
        replacing(path) as draft,
        _opener(path)(draft, "at", encoding="utf-8", newline="") as file,
    ):
        yield file


class _StandardOutput(io.FileIO):
    def write(self, data: Any) -> int:
        with _naming(_STANDARD_OUTPUT):
            try:
                return super().write(data)
            except OSError as error:
                if sys.platform == "win32" and error.errno == errno.EINVAL:  # the reader has gone
                    raise BrokenPipeError from error
                raise


@contextmanager
def checked_standard_output() -> Iterator[None]:
    """Whatever the body prints is written in full, or this raises.

    Python's own stream ignores a short write if it is unbuffered, and otherwise fails only at exit.
    """
    if sys.platform == "win32" and os.isatty(1):  # only Python's own gives a console any letter
        yield
        return
    with _naming(_STANDARD_OUTPUT):
        raw = _StandardOutput(1, "w", closefd=False)
    options: dict[str, Any] = {"errors": "surrogateescape", "line_buffering": raw.isatty()}
    options |= {"newline": "", "encoding": "utf-8" if sys.platform == "win32" else None}
    with (
        io.TextIOWrapper(io.BufferedWriter(raw), **options) as file,
        redirect_stdout(file),
    ):
        yield
