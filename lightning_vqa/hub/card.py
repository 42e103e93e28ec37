"""The model card, and the recipe that goes with it."""

import re
import shlex

from lightning_vqa.encoders.words import FILE, GOOGLE_NEWS, TRAINED, WordVectors
from lightning_vqa.files import shipped
from lightning_vqa.inference.folder import Trained

_VECTOR_LICENCES = {
    GOOGLE_NEWS: "GoogleNews word2vec (Mikolov et al. 2013), which was published with no stated licence",
    TRAINED: "word2vec trained on the training text, under that data's licence",
    FILE: "word vectors from a file, under that file's licence",
}


def documents(trained: Trained, repo_id: str | None) -> dict[str, str]:
    import yaml

    return {"README.md": _card(trained, repo_id), "recipe.yaml": yaml.safe_dump(trained.recipe, sort_keys=False)}


def _card(trained: Trained, repo_id: str | None) -> str:
    import jinja2
    from huggingface_hub import EvalResult, ModelCardData

    network, preprocessing, metrics = trained.network, trained.preprocessing, trained.metrics
    name = f"{type(network).__name__} ({network.inputs}) on {trained.dataset}"
    splits = [split for split in ("val", "test") if f"{split}/accuracy" in metrics]
    results = [
        EvalResult(
            task_type="visual-question-answering",
            dataset_type=re.sub(r"[^\w/.]+", "-", trained.dataset).lower().strip("-"),
            dataset_name=trained.dataset,
            dataset_split=split,
            metric_type="accuracy",
            metric_value=round(metrics[f"{split}/accuracy"], 4),
        )
        for split in splits
    ]
    metadata = ModelCardData(
        library_name="lightning-vqa",
        pipeline_tag="visual-question-answering",
        tags=["multiple-choice" if network.needs.choices else "open-ended"],
        model_name=name,
        eval_results=results or None,
    )
    vectors = [encoder.source for encoder in preprocessing.text_encoders if isinstance(encoder, WordVectors)]
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    environment.filters |= {"text": _as_markdown_text, "percent": "{:.1%}".format, "shell": shlex.quote}
    return environment.from_string(shipped("model_cards/template.md").read_text(encoding="utf-8")).render(
        card_data=metadata.to_yaml(),
        name=name,
        location=repo_id or "path/to/model",
        trained=trained,
        needs=network.needs,
        splits=splits,
        vectors=[_VECTOR_LICENCES[source] for source in vectors],
        vector_file=FILE in vectors,
    )


def _as_markdown_text(text: object) -> str:
    return re.sub(r"[\\`*_<>\[\]|&#!~$]", r"\\\g<0>", " ".join(str(text).split()))
