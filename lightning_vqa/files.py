"""The cache folder, and writes that never leave half a file."""

import hashlib
import json
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock
from xxhash import xxh3_64

T = TypeVar("T")
DIGEST_SIZE = 16


def cache_folder(*parts: str) -> Path:
    """A folder in the cache, made if need be."""
    root = os.environ.get("LIGHTNING_VQA_CACHE") or "~/.cache/lightning_vqa"
    folder = Path(root, *parts).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def shipped(name: str) -> Path:
    """A recipe or template: inside the package in a wheel, beside it in a clone."""
    package = Path(__file__).parent
    return package / name if (package / name).exists() else package.parent / name


def digest(content: bytes | str) -> bytes:
    """The short hash by which content is known."""
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).digest()[:DIGEST_SIZE]


def fingerprint(*facts: Any) -> str:
    """A hash of some plain values, fit for a file name."""
    return digest(json.dumps(facts, sort_keys=True, default=str)).hex()


def stamp(path: Path) -> str:
    """Changes whenever the file does, without reading it. Unlike mtime, ctime cannot be set back."""
    status = path.stat()
    return f"{path.absolute()}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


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
    """Write a value as UTF-8 JSON, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=indent, ensure_ascii=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    """The value in a UTF-8 JSON file."""
    return json.loads(path.read_text(encoding="utf-8"))


def cached(path: Path, write: Callable[[Path], object], read: Callable[[Path], T]) -> T:
    """Read `path`, first writing it if it is absent or damaged. One process writes while the others wait."""
    sum_file = Path(f"{path}.sum")
    with FileLock(f"{path}.lock"):
        if not (path.exists() and sum_file.exists() and sum_file.read_bytes() == _checksum(path)):
            with replacing(path) as scratch:
                write(scratch)
            sum_file.write_bytes(_checksum(path))
        return read(path)


def _checksum(path: Path) -> bytes:
    total = xxh3_64()
    with path.open("rb") as file:
        while block := file.read(1 << 18):
            total.update(block)
    return total.digest()
