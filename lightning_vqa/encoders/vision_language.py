"""Loading the families of vision-language model, and their towers, which turn a photo into one tile of tokens."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from lightning_vqa.encoders.pretrained import hub_file, quiet_loading
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import UserError
from lightning_vqa.files import read_json
from lightning_vqa.hardware import half_precision

# By `model_type`. In each of these, a photo reaches the language model as input embeddings and in no other way.
SMOLVLM, LLAVA, QWEN = ("idefics3", "smolvlm"), ("llava",), ("qwen2_vl", "qwen2_5_vl")
TEXT_ONLY = ("llama", "qwen2", "qwen3")  # For a network that is not given the image.
_SUPPORTED = "SmolVLM and Idefics3, LLaVA 1.5, Qwen2-VL and Qwen2.5-VL"
_QWEN_SIDE = 448  # 256 tokens.
_BY_HEADS = "lightning_vqa_heads"


def load_config(spec: EncoderSpec) -> Any:
    """The model's configuration. A family that is not supported is refused before any weights are fetched."""
    import transformers

    config = hub_file(spec, "config.json")
    settings = read_json(config) if config else {}
    kind = settings.get("model_type")
    if kind in LLAVA and (inner := settings.get("text_config", {}).get("model_type", "llama")) not in TEXT_ONLY:
        kind = f"{kind} on {inner}"  # Such as Pixtral, which lays a photo out in rows.
    if kind not in (*SMOLVLM, *LLAVA, *QWEN, *TEXT_ONLY):
        raise _unsupported(spec, f"is a model of type {kind!r}")
    if spec.size and kind not in QWEN:
        raise UserError(f"{spec.name} sees photos at one size. Remove size={spec.size} from `model.network.model`.")
    return transformers.AutoConfig.from_pretrained(spec.location, revision=spec.revision, trust_remote_code=False)


def load_model(spec: EncoderSpec) -> Any:
    """The whole model, frozen, on the CPU and in the precision that it was published in."""
    from transformers import AutoModelForCausalLM, AutoModelForImageTextToText

    config = load_config(spec)
    loader = AutoModelForCausalLM if config.model_type in TEXT_ONLY else AutoModelForImageTextToText
    with quiet_loading():
        model, report = loader.from_pretrained(
            spec.location,
            revision=spec.revision,
            config=config,
            dtype="auto",
            trust_remote_code=False,
            output_loading_info=True,
        )
    if report["missing_keys"]:
        raise UserError(
            f"The checkpoint of {spec.name} lacks the weight {min(report['missing_keys'])}. Choose another."
        )
    return model.eval().requires_grad_(False)


def load_processor(spec: EncoderSpec) -> Any:
    """The model's own processor, set to give a photo as one tile. A text-only model's is its tokenizer."""
    from transformers import AutoProcessor, AutoTokenizer

    kind = load_config(spec).model_type
    loader = AutoTokenizer if kind in TEXT_ONLY else AutoProcessor
    processor = loader.from_pretrained(spec.location, revision=spec.revision, trust_remote_code=False)
    if kind in SMOLVLM:
        processor.image_processor.do_image_splitting = False
    return processor


def _unsupported(spec: EncoderSpec, reason: str) -> UserError:
    return UserError(
        f"{spec.name} {reason}, and the vision-language models that can be tuned are {_SUPPORTED}. "
        "Choose one, such as `model.network.model=HuggingFaceTB/SmolVLM-500M-Instruct`."
    )


def _attend_by_heads(
    _layer: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, scaling: float, **__: Any
) -> tuple[Tensor, None]:
    """Attention over a whole tile. One head's scores stay in a CPU's cache, which beats the fused kernel threefold."""
    heads = zip(*(part.flatten(0, 1) for part in (query * scaling, key, value)), strict=True)  # [patches, width]
    mixed = torch.stack([(queries @ keys.T).softmax(-1) @ values for queries, keys, values in heads])
    return mixed.view_as(query).transpose(1, 2), None


class Tower:
    """The vision tower and its connector. Every photo gives the same number of tokens, as the cache needs."""

    def __init__(self, spec: EncoderSpec, device: torch.device) -> None:
        if load_config(spec).model_type in TEXT_ONLY:
            raise _unsupported(spec, "reads text only")
        self._processor = load_processor(spec).image_processor
        self._model = load_model(spec).model
        self._is_qwen = self._model.config.model_type in QWEN
        self._model.set_decoder(None)
        self._dtype = half_precision(device) or torch.float32
        self._model.to(device, self._dtype)
        self._device = device
        if device.type == "cpu" and not self._is_qwen:
            from transformers import AttentionInterface

            AttentionInterface.register(_BY_HEADS, _attend_by_heads)
            self._model.config.vision_config._attn_implementation = _BY_HEADS
        self.size: int = (spec.size or _QWEN_SIDE) if self._is_qwen else self._model.config.vision_config.image_size

    def prepare(self, picture: Image.Image) -> np.ndarray:
        """The processor's pixel values. Qwen-VL's would follow the photo's shape, so it is given a square."""
        if self._is_qwen:
            picture = picture.resize((self.size, self.size))
        return self._processor(picture, return_tensors="np")["pixel_values"]

    def run(self, prepared: list[np.ndarray]) -> dict[str, Tensor]:
        """The photos' tokens as `grid`, [photos, tokens, width], and their means as `pooled`."""
        pixels = torch.from_numpy(np.concatenate(prepared)).to(self._device, self._dtype)
        layout = {}
        if self._is_qwen:
            side = round(len(prepared[0]) ** 0.5)  # Its pixel values are a list of patches.
            layout["image_grid_thw"] = torch.tensor([[1, side, side]] * len(prepared), device=self._device)
        tokens = torch.stack(list(self._model.get_image_features(pixels, **layout).pooler_output))
        return {"pooled": tokens.float().mean(1), "grid": tokens}
