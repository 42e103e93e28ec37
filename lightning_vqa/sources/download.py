"""Downloads that show progress and resume."""

from pathlib import Path

import requests
from filelock import FileLock
from tqdm.auto import tqdm

from lightning_vqa.errors import UserError

ATTEMPTS = 3


def download(url: str, path: Path) -> Path:
    """Fetch `url` to `path` unless it is there. A broken transfer continues where it stopped."""
    with FileLock(f"{path}.lock"):
        for attempts_left in reversed(range(ATTEMPTS)):
            if path.exists():
                break
            try:
                _continue_download(url, path.with_name(f"{path.name}.part")).replace(path)
            except requests.RequestException as error:
                if isinstance(error, requests.HTTPError) or not attempts_left:
                    reason = error.response.status_code if error.response is not None else type(error).__name__
                    raise UserError(
                        f"Could not download {url} ({reason}). Run again to resume, or put {path.name} in a folder "
                        "with the data set's other files and pass --data.root FOLDER."
                    ) from error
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
