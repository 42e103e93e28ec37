"""Bringing a model that an earlier release saved up to today's format."""

from dataclasses import replace

from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.inference.trained import Description

_SOURCES_OF_FORMAT_1 = ("AOKVQA", "Babi", "Cauldron", "EasyVQA", "Hub", "Table", "VQA", "Visual7W")


def migrate(description: Description) -> Description:
    """The same model in today's format."""
    return _from_format_1(description) if description.config["format_version"] == 1 else description


def _from_format_1(description: Description) -> Description:
    config, steps, tensors = description

    def as_then(spec: str) -> str:
        return str(replace(EncoderSpec.parse(spec), legacy=True))

    del steps["witnesses"]  # Hashes of training photos and groups, from which patients' numbers can be read back.
    source = config["recipe"].get("data", {}).get("source")
    if source and source["class_path"] not in _SOURCES_OF_FORMAT_1:
        source["init_args"] = {}  # They may hold local paths.
    steps["image_encoder"] = steps["image_encoder"] and as_then(steps["image_encoder"])
    steps["text_encoders"] = [{"spec": as_then(e["spec"])} if "spec" in e else e for e in steps["text_encoders"]]
    tensors = {f"{name}.vectors" if name.startswith("words.") else name: tensor for name, tensor in tensors.items()}
    return Description(config, steps, tensors)
