"""Finding a saved model on disk or on the Hugging Face Hub, and putting one there."""

import tempfile
from pathlib import Path

from lightning_vqa.errors import UserError
from lightning_vqa.hub.card import documents
from lightning_vqa.inference.folder import CONFIG, Trained, read_folder, write_folder


def load(folder_or_id: str | Path, revision: str | None = None, token: str | bool | None = None) -> Trained:
    """From a model's folder, a run's folder, or a Hub id."""
    path = Path(folder_or_id).expanduser()
    if path.is_dir():
        folder = path / "model" if (path / "model" / CONFIG).exists() else path
        return read_folder(folder.joinpath, str(folder_or_id))
    from huggingface_hub import hf_hub_download

    def fetch(name: str) -> Path:
        nonlocal revision
        try:
            file = Path(hf_hub_download(str(folder_or_id), name, revision=revision, token=token))
        except (OSError, ValueError) as error:
            raise UserError(
                f"{folder_or_id} is not a folder, and its {name} could not be fetched from the Hugging Face Hub "
                f"({type(error).__name__}). For a private model, run `hf auth login` or pass a token."
            ) from error
        revision = file.parent.name  # The other files come from the same commit.
        return file

    return read_folder(fetch, str(folder_or_id))


def save(trained: Trained, folder: Path, repo_id: str | None = None) -> None:
    write_folder(folder, trained, documents(trained, repo_id))


def push(trained: Trained, repo_id: str, private: bool = True, token: str | None = None) -> str:
    """Upload in one commit, and return the repo's address."""
    from huggingface_hub import HfApi

    api = HfApi(token=token)
    try:
        repo = api.create_repo(repo_id, private=private, exist_ok=True)
        is_private = api.model_info(repo.repo_id).private
        if private and not is_private:
            raise UserError(
                f"{repo.repo_id} exists and is public. Push with --public (private=False), or to another name."
            )
        print(
            f"Pushing to the {'private' if is_private else 'public'} repo {repo.repo_id}. The model's vocabulary and "
            "answers, which come from the training data, go with it. No image does."
        )
        with tempfile.TemporaryDirectory() as folder:
            save(trained, Path(folder), repo.repo_id)
            api.upload_folder(repo_id=repo.repo_id, folder_path=folder, commit_message="Upload model")
    except UserError:
        raise
    except Exception as error:  # The client raises its HTTP library's errors as well as its own.
        raise UserError(
            f"Could not push to {repo_id} ({type(error).__name__}: {error}). The saved model is unchanged. "
            f"Check `hf auth login`, then run: lightning-vqa push MODEL {repo_id}"
        ) from error
    return str(repo)
