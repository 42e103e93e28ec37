"""The one-line description of a frozen encoder, such as `timm/resnet18.a1_in1k,size=64`."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from lightning_vqa.encoders.scans import Scale
from lightning_vqa.errors import UserError
from lightning_vqa.files import fingerprint

PREPROCESSING_VERSION = 1  # Part of every cache key: raise it when decoding or resizing changes.


@dataclass(frozen=True)
class EncoderSpec:
    """A model name and comma-separated options. docs/encoders.md describes each option."""

    name: str
    revision: str = ""
    size: int = 0
    crop: bool = False
    half: bool = False
    int8: bool = False
    conv: bool = False
    grid: int = 0
    kcnn: bool = False
    boxes: int = 30
    rotations: int = 8
    scale: str = ""
    legacy: bool = False
    tokens: bool = False
    # Where a model that was saved with its encoders keeps this one's files. It is no option: they are the same files.
    folder: Path | None = field(default=None, compare=False)

    @classmethod
    def parse(cls, text: str) -> "EncoderSpec":
        """The inverse of `str`."""
        name, *options = (part.strip() for part in text.split(","))
        kinds = {option.name: option.type for option in fields(cls)[1:] if option.compare}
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
        if spec.int8 and spec.library != "transformers":
            raise UserError(f"{text!r}: the option int8 works only with SigLIP. For this encoder there is half.")
        if spec.conv and spec.library == "transformers":
            raise UserError(f"{text!r}: the option conv needs a timm or torchvision backbone.")
        try:
            return replace(spec, scale=str(Scale.parse(spec.scale))) if spec.scale else spec
        except ValueError as error:
            raise UserError(f"{text!r}: a scale is the values of black and of white, as in scale=0:4095.") from error

    def __str__(self) -> str:
        options = (f for f in fields(self)[1:] if f.compare)
        changed = {f.name: getattr(self, f.name) for f in options if getattr(self, f.name) != f.default}
        return ",".join([self.name, *(key if value is True else f"{key}={value}" for key, value in changed.items())])

    @property
    def library(self) -> str:
        """Which library loads it: timm, torchvision or transformers."""
        owner = self.name.partition("/")[0]
        return owner if owner in ("timm", "torchvision") else "transformers"

    @property
    def location(self) -> str:
        """What transformers' `from_pretrained` takes."""
        return str(self.folder or self.name)

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the features that it gives for an image."""
        return ("patches",) if self.kcnn else ("pooled", "grid") if self.grid or self.tokens else ("pooled",)

    @property
    def awaits_scale(self) -> bool:
        """Whether a data set's scans are to settle the scale. A legacy encoder gives each scan its own."""
        return not (self.scale or self.legacy)

    def pinned(self) -> "EncoderSpec":
        """The spec with its Hub commit, so that later changes to the repo reach neither cache nor saved model."""
        if self.library == "torchvision" or self.folder:
            return self
        from huggingface_hub import hf_hub_download

        try:
            config = hf_hub_download(self.name, "config.json", revision=self.revision or None)
        except (OSError, ValueError) as error:
            raise self.unavailable(error) from error
        return replace(self, revision=Path(config).parent.name)

    def unavailable(self, error: Exception) -> UserError:
        """The error for when one of the encoder's files cannot be fetched."""
        return UserError(
            f"Could not get the encoder {self.name!r} from the Hugging Face Hub ({type(error).__name__}). Names "
            "look like timm/resnet50.a1_in1k, torchvision/resnet101 or google/siglip-base-patch16-224. With no "
            "network, fetch it elsewhere with the command 'hf download' and copy the Hub cache (HF_HOME) here, or "
            "save the model with its encoders there: lightning-vqa bundle MODEL FOLDER."
        )

    def cache_name(self, output: str, revised: bool = False) -> str:
        """The name of an output's store. It is `revised` if what version 0.1 stored for this encoder may be wrong."""
        # A grid does not change the pooled vector, and a scale goes into the keys of the scans alone.
        spec = replace(self, grid=self.grid if output == "grid" else 0, scale="", legacy=False)
        facts = fingerprint(str(spec), PREPROCESSING_VERSION, *["revised"] * revised)
        return f"{self.name.replace('/', '--')}-{output}-{facts[:16]}"
