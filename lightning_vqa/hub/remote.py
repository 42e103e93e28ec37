"""Fetching a model's files from the Hugging Face Hub, and putting them there."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from lightning_vqa.errors import UserError
from lightning_vqa.messages import log


def fetcher(repo_id: str, revision: str | None, token: str | bool | None) -> Callable[[str], Path]:
    """A function that downloads a repo's files by name, all from one commit."""
    from huggingface_hub import hf_hub_download

    def fetch(name: str) -> Path:
        nonlocal revision
        try:
            file = Path(hf_hub_download(repo_id, name, revision=revision, token=token))
        except (OSError, ValueError) as error:
            raise UserError(
                f"{repo_id} is not a folder, and its {name} could not be fetched from the Hugging Face Hub "
                f"({type(error).__name__}). For a private model, run `hf auth login` or pass a token."
            ) from error
        revision = file.parent.name
        return file

    return fetch


def push(files_for: Callable[[str], dict[str, bytes]], repo_id: str, private: bool, token: str | None) -> str:
    """Upload in one commit, and return the repo's address. `files_for` is told the repo's id, with its owner."""
    from huggingface_hub import HfApi

    api = HfApi(token=token)
    try:
        repo = api.create_repo(repo_id, private=private, exist_ok=True)
        is_private = api.model_info(repo.repo_id).private
        if private and not is_private:
            raise UserError(
                f"{repo.repo_id} exists and is public. Push with --public (private=False), or to another name."
            )
        log.info(
            f"Pushing to the {'private' if is_private else 'public'} repo {repo.repo_id}. The model's vocabulary and "
            "answers, which come from the training data, go with it. No image does."
        )
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files_for(repo.repo_id).items():
                Path(folder, name).write_bytes(content)
            api.upload_folder(repo_id=repo.repo_id, folder_path=folder, commit_message="Upload model")
    except UserError:
        raise
    except Exception as error:  # The client raises its HTTP library's errors as well as its own.
        raise UserError(
            f"Could not push to {repo_id} ({type(error).__name__}: {error}). The saved model is unchanged. "
            f"Check `hf auth login`, then run: lightning-vqa push MODEL {repo_id}"
        ) from error
    return str(repo)
