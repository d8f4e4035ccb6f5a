"""Writing a file whole or not at all."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import zlib
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

_LONGEST_STEM = 50
"""Letters of the file's name in its folder of drafts: at 4 bytes each, under any name's limit."""


def write_atomically(path: PathLike, data: bytes) -> None:
    """After a crash or a full disk, ``path`` holds either its old contents or all of ``data``.

    The draft is written in a hidden folder beside the file. Every save removes that folder, and
    with it whatever a killed save left there.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():  # A pipe or a device must not be replaced.
        target.write_bytes(data)
        return
    name_digest = zlib.crc32(os.fsencode(target.name))
    drafts = target.with_name(f".{target.name[:_LONGEST_STEM]}.{name_digest:08x}.drafts")
    try:
        while not _replace(target, data, drafts):
            pass
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
    if os.name == "posix":  # The new name survives a power cut only once its folder is synced.
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _replace(target: Path, data: bytes, drafts: Path) -> bool:
    """Write a draft and move it into place. False if another save of this file swept it away."""
    with contextlib.suppress(FileExistsError):
        drafts.mkdir()
    if drafts.is_symlink():
        raise OSError(errno.ELOOP, f"{drafts.name} is a link, where drafts should go")
    draft = drafts / os.urandom(6).hex()
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except FileNotFoundError:
        return False
    return True
