"""Downloads that show progress and resume."""

import time
from pathlib import Path

import requests
from filelock import FileLock
from tqdm.auto import tqdm

from lightning_vqa.errors import UserError

PAUSES = (1, 2, 4, 8, 16)  # Seconds between attempts that fetch nothing.
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


def download(url: str, path: Path) -> Path:
    """Fetch `url` to `path` unless it is there. A broken transfer continues where it stopped."""
    partial, pauses, furthest = path.with_name(f"{path.name}.part"), list(PAUSES), 0
    with FileLock(f"{path}.lock"):
        while not path.exists():
            try:
                _continue_download(url, partial).replace(path)
            except requests.RequestException as error:
                status = error.response.status_code if error.response is not None else None
                if partial.exists() and partial.stat().st_size > furthest:  # A long download may break many times.
                    pauses, furthest = list(PAUSES), partial.stat().st_size
                if status not in (None, *_PASSING_STATUSES) or not pauses:
                    raise UserError(
                        f"Could not download {url} ({status or type(error).__name__}). Run again to resume, or put "
                        f"{path.name} in a folder with the data set's other files and give that as `data.root`."
                    ) from error
                time.sleep(pauses.pop(0))
    return path


def _continue_download(url: str, partial: Path) -> Path:
    done = partial.stat().st_size if partial.exists() else 0
    headers = {"Range": f"bytes={done}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=60) as response:
        if response.status_code == requests.codes.range_not_satisfiable and done:
            partial.unlink()
            return _continue_download(url, partial)
        response.raise_for_status()
        if response.status_code != requests.codes.partial_content:
            done = 0
        total = done + int(response.headers.get("Content-Length", 0))
        with (
            partial.open("ab" if done else "wb") as file,
            tqdm(desc=partial.stem, initial=done, total=total or None, unit="B", unit_scale=True) as progress,
        ):
            for chunk in response.iter_content(1 << 16):
                progress.update(file.write(chunk))
    return partial
