"""Frozen text encoders from transformers: sentence encoders, and the text towers of SigLIP and CLIP."""

from functools import cached_property
from typing import Any

import numpy as np
import torch

from lightning_vqa.chunking import chunks
from lightning_vqa.encoders.pretrained import load_transformer, reduce_precision
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.hardware import fast_fp32

SIGLIP_TOKENS = 64
_BATCH_SIZE = 32


class SentenceEncoder:
    """Turns texts into fp16 vectors. The network loads on first use."""

    def __init__(self, spec: EncoderSpec, device: torch.device) -> None:
        self.spec = spec
        self.device = device

    @cached_property
    def _loaded(self) -> tuple[Any, Any, torch.autocast]:
        from transformers import AutoTokenizer

        model = load_transformer(self.spec, self.device)
        model.vision_model = None
        tokenizer = AutoTokenizer.from_pretrained(self.spec.name, revision=self.spec.revision, trust_remote_code=False)
        # Other encoders see padding that depends on the batch, which 16 bits would let into the vectors.
        return model, tokenizer, reduce_precision(model, self.device, wanted=_is_siglip(model))

    @torch.inference_mode()
    def encode(self, texts: list[str]) -> np.ndarray:
        by_length = np.argsort([len(text) for text in texts], kind="stable")  # Batches then hold little padding.
        with fast_fp32(self.device):
            batches = [self._encode_batch(part) for part in chunks((texts[text] for text in by_length), _BATCH_SIZE)]
        return torch.cat(batches).half().cpu().numpy()[by_length.argsort()]

    def _encode_batch(self, texts: list[str]) -> torch.Tensor:
        model, tokenizer, precision = self._loaded
        if _is_siglip(model):
            # SigLIP reads its last position, so it only works lower-cased and padded as in training.
            lowered = [text.lower() for text in texts]
            tokens = tokenizer(lowered, padding="max_length", max_length=SIGLIP_TOKENS, truncation=True)
            with precision:
                return model.text_model(input_ids=torch.tensor(tokens["input_ids"], device=self.device)).pooler_output
        limit = min(tokenizer.model_max_length, 512)
        tokens = tokenizer(texts, padding=True, truncation=True, max_length=limit, return_tensors="pt").to(self.device)
        if hasattr(model, "text_projection"):
            return model.text_projection(model.text_model(tokens["input_ids"], tokens["attention_mask"]).pooler_output)
        mask = tokens["attention_mask"][..., None]
        return (model(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1)


def _is_siglip(model: Any) -> bool:
    return model.config.model_type.startswith("siglip")
