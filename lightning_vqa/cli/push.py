"""Upload a saved model and its card to the Hugging Face Hub."""

import argparse

from lightning_vqa.cli import own_network, tell
from lightning_vqa.inference.model import from_pretrained


def main(arguments: list[str]) -> None:
    """Parse the arguments, upload, and print the repo's address."""
    parser = argparse.ArgumentParser("lightning-vqa push", description=__doc__)
    parser.add_argument("model", help="A model's folder, or a run's.")
    parser.add_argument("repo_id", help="The repo, as OWNER/NAME.")
    parser.add_argument("--public", action="store_true", help="By default the repo is private.")
    parser.add_argument("--network", help="Your own network's class, as package.module.Class.")
    options = parser.parse_args(arguments)
    model = from_pretrained(options.model, device="cpu", network=own_network(options.network))
    tell(model.push_to_hub(options.repo_id, private=not options.public))
