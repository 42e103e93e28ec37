"""The one-line description of a frozen encoder, such as `timm/resnet18.a1_in1k,size=64`."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

from lightning_vqa.errors import UserError
from lightning_vqa.files import fingerprint

PREPROCESSING_VERSION = 1  # Part of every cache key: raise it when decoding or resizing changes.


@dataclass(frozen=True)
class EncoderSpec:
    """A model name and comma-separated options. docs/models.md describes each option."""

    name: str
    revision: str = ""
    size: int = 0
    crop: bool = False
    half: bool = False
    conv: bool = False
    grid: int = 0
    kcnn: bool = False
    boxes: int = 30
    rotations: int = 8

    @classmethod
    def parse(cls, text: str) -> "EncoderSpec":
        name, *options = (part.strip() for part in text.split(","))
        kinds = {field.name: field.type for field in fields(cls)[1:]}
        values: dict = {}
        for option in options:
            key, _, value = option.partition("=")
            kind = kinds.get(key)
            if kind is bool and not value:
                values[key] = True
            elif kind is int and value.isdecimal() and int(value) > 0:
                values[key] = int(value)
            elif kind is str and value:
                values[key] = value
            else:
                known = ", ".join(key if kind is bool else f"{key}=..." for key, kind in kinds.items())
                raise UserError(f"The encoder {text!r} has a bad option, {option!r}. The options are: {known}.")
        spec = cls(name, **values)
        if spec.grid and (spec.library != "transformers" or spec.kcnn):
            raise UserError(f"{text!r}: a patch grid needs SigLIP, CLIP or DINOv2, as in conf/encoders/siglip.yaml.")
        if spec.conv and spec.library == "transformers":
            raise UserError(f"{text!r}: `conv` needs a timm or torchvision backbone.")
        return spec

    def __str__(self) -> str:
        changed = {f.name: getattr(self, f.name) for f in fields(self)[1:] if getattr(self, f.name) != f.default}
        return ",".join([self.name, *(key if value is True else f"{key}={value}" for key, value in changed.items())])

    @property
    def library(self) -> str:
        owner = self.name.partition("/")[0]
        return owner if owner in ("timm", "torchvision") else "transformers"

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the features that it gives for an image."""
        return ("patches",) if self.kcnn else ("pooled", "grid") if self.grid else ("pooled",)

    def pinned(self) -> "EncoderSpec":
        """The spec with its Hub commit, so that later changes to the repo reach neither cache nor saved model."""
        if self.library == "torchvision":
            return self
        from huggingface_hub import hf_hub_download

        try:
            config = hf_hub_download(self.name, "config.json", revision=self.revision or None)
        except (OSError, ValueError) as error:
            raise UserError(
                f"Could not get the encoder {self.name!r} from the Hugging Face Hub ({type(error).__name__}). Names "
                "look like timm/resnet50.a1_in1k, torchvision/resnet101 or google/siglip-base-patch16-224. With no "
                "network, fetch it elsewhere with `hf download` and copy the Hub cache (HF_HOME) here."
            ) from error
        return replace(self, revision=Path(config).parent.name)

    def cache_name(self, output: str) -> str:
        # Asking for a grid does not change the pooled vector, so both specs share that one.
        spec = self if output == "grid" else replace(self, grid=0)
        return f"{self.name.replace('/', '--')}-{output}-{fingerprint(str(spec), PREPROCESSING_VERSION)[:16]}"
