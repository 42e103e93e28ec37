"""Upload a saved model and its card to the Hugging Face Hub."""

import argparse

from lightning_vqa.hub import remote


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("lightning-vqa push", description=__doc__)
    parser.add_argument("model", help="A model's folder, or a run's.")
    parser.add_argument("repo_id", help="The repo, as OWNER/NAME.")
    parser.add_argument("--public", action="store_true", help="By default the repo is private.")
    options = parser.parse_args(arguments)
    print(remote.push(remote.load(options.model), options.repo_id, private=not options.public))
