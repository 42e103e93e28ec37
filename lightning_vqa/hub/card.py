"""The model card, and the recipe that goes with it."""

import json
import re
from typing import Any

from lightning_vqa.data.preprocessing import Preprocessing
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.encoders.words import FASTTEXT, FILE, GOOGLE_NEWS, TRAINED
from lightning_vqa.files import shipped
from lightning_vqa.networks import BUILT_IN, Network

_VECTOR_LICENCES = {
    GOOGLE_NEWS: "GoogleNews word2vec (Mikolov et al. 2013), which was published with no stated licence",
    TRAINED: "word2vec trained on the training text, under that data's licence",
    FASTTEXT: "fastText trained on the training text, under that data's licence",
    FILE: "word vectors from a file, under that file's licence",
}


def documents(config: dict[str, Any], network: Network, steps: Preprocessing, repo_id: str | None) -> dict[str, str]:
    """The text of each of the files that describe a model, from its `config.json`."""
    import yaml

    recipe = yaml.safe_dump(json.loads(json.dumps(config["recipe"])), sort_keys=False)
    return {"README.md": _card(config, network, steps, repo_id), "recipe.yaml": recipe}


def _card(config: dict[str, Any], network: Network, steps: Preprocessing, repo_id: str | None) -> str:
    import jinja2

    inputs = f" ({network.options['inputs']})" if "inputs" in network.options else ""
    name = f"{type(network).__name__}{inputs} on {config['dataset']}"
    splits = [split for split in ("val", "test") if f"{split}/accuracy" in config["metrics"]]
    vectors = [encoder.source for encoder in steps.text_encoders if not isinstance(encoder, EncoderSpec)]
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    environment.filters |= {"text": _as_markdown_text, "percent": "{:.1%}".format, "count": "{:,.0f}".format}
    return environment.from_string(shipped("model_cards/template.md").read_text(encoding="utf-8")).render(
        config,
        card_data=_metadata(config, network, name, splits),
        name=name,
        location=repo_id or "path/to/model",
        own_class=None if config["network"] in BUILT_IN else type(network).__name__,
        network=network,
        steps=steps,
        scores={split: _scores_of(split, config["metrics"]) for split in splits},
        vectors=[_VECTOR_LICENCES[source] for source in vectors],
        vector_file=FILE in vectors,
    )


def _metadata(config: dict[str, Any], network: Network, name: str, splits: list[str]) -> str:
    from huggingface_hub import EvalResult, ModelCardData

    results = [
        EvalResult(
            task_type="visual-question-answering",
            dataset_type=re.sub(r"[^\w/.]+", "-", config["dataset"]).lower().strip("-"),
            dataset_name=config["dataset"],
            dataset_split=split,
            metric_type="accuracy",
            metric_value=round(config["metrics"][f"{split}/accuracy"], 4),
        )
        for split in splits
    ]
    return ModelCardData(
        library_name="lightning-vqa",
        pipeline_tag="visual-question-answering",
        tags=["multiple-choice" if network.needs_choices else "open-ended"],
        model_name=name,
        eval_results=results or None,
    ).to_yaml()


def _scores_of(split: str, metrics: dict[str, float]) -> dict[str, float]:
    return {key.removeprefix(f"{split}/"): value for key, value in metrics.items() if key.startswith(f"{split}/")}


def _as_markdown_text(text: object) -> str:
    return re.sub(r"[\\`*_<>\[\]|&#!~$]", r"\\\g<0>", " ".join(str(text).split()))
