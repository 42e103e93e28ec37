"""The cache folder, and writes that never leave half a file."""

import hashlib
import json
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

T = TypeVar("T")
DIGEST_SIZE = 16


def cache_folder(*parts: str) -> Path:
    root = os.environ.get("LIGHTNING_VQA_CACHE") or "~/.cache/lightning_vqa"
    folder = Path(root, *parts).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def shipped(name: str) -> Path:
    """A recipe or template: inside the package in a wheel, beside it in a clone."""
    package = Path(__file__).parent
    return package / name if (package / name).exists() else package.parent / name


def digest(content: bytes | str) -> bytes:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).digest()[:DIGEST_SIZE]


def fingerprint(*facts: Any) -> str:
    return digest(json.dumps(facts, sort_keys=True, default=str)).hex()


def stamp(path: Path) -> str:
    """Changes whenever the file does, without reading it."""
    status = path.stat()
    return f"{path.absolute()}:{status.st_size}:{status.st_mtime_ns}"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=indent, ensure_ascii=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def cached(path: Path, write: Callable[[Path], object], read: Callable[[Path], T]) -> T:
    """Read `path`, first writing it if it is absent or damaged. One process writes while the others wait."""
    with FileLock(f"{path}.lock"):
        with suppress(Exception):  # Each format has its own error for a cut-off file.
            return read(path)
        with replacing(path) as scratch:
            write(scratch)
        return read(path)
