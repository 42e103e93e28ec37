"""Frozen text encoders from transformers: sentence encoders, and the text towers of SigLIP and CLIP."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_vqa.chunking import chunks
from lightning_vqa.encoders.pooling import Pooling
from lightning_vqa.encoders.pretrained import as_stored, load_transformer, model_type, quicken, quiet_loading
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.hardware import fast_fp32

SIGLIP_TOKENS, MAX_TOKENS = 64, 512
BATCH_SIZE = 32
_TOWERS = ("siglip", "siglip2", "clip")


class SentenceEncoder:
    """Turns texts into fp16 vectors. The network loads on first use."""

    def __init__(self, spec: EncoderSpec, device: torch.device) -> None:
        self.spec = spec
        self.device = device

    def cache_name(self) -> str:
        """The name of the store that holds this encoder's vectors."""
        return self.spec.cache_name("text", revised=self._pooling != Pooling())

    @torch.inference_mode()
    def encode(self, texts: list[str]) -> np.ndarray:
        """The [texts, width] vectors."""
        by_length = np.argsort([len(text) for text in texts], kind="stable")  # Batches then hold little padding.
        try:
            run = self._run
        except OSError as error:
            raise self.spec.unavailable(error) from error
        with fast_fp32(self.device):
            batches = [run(part) for part in chunks((texts[text] for text in by_length), BATCH_SIZE)]
        return as_stored(torch.cat(batches), self.spec)[by_length.argsort()]

    @cached_property
    def _pooling(self) -> Pooling | None:
        return Pooling() if self.spec.legacy or model_type(self.spec) in _TOWERS else Pooling.published(self.spec)

    @cached_property
    def _run(self) -> Callable[[list[str]], Tensor]:
        from transformers import AutoTokenizer

        model = load_transformer(self.spec, self.device)
        model.vision_model = None
        with quiet_loading():
            tokenizer = AutoTokenizer.from_pretrained(
                self.spec.location, revision=self.spec.revision or None, trust_remote_code=False, padding_side="right"
            )
        if model.config.model_type.startswith("siglip"):
            return self._siglip(model, tokenizer)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        limit = min(tokenizer.model_max_length, MAX_TOKENS)
        network = model.get_encoder() if model.config.is_encoder_decoder and not self.spec.legacy else model
        pool = (self._pooling or Pooling()).load(self.spec, self.device)

        # These run in fp32. They see padding that depends on the batch, which 16 bits would let into the vectors.
        def run(texts: list[str]) -> Tensor:
            tokens = tokenizer(texts, padding=True, truncation=True, max_length=limit, return_tensors="pt")
            tokens = tokens.to(self.device)
            if hasattr(model, "text_projection"):
                output = model.text_model(tokens["input_ids"], tokens["attention_mask"])
                return model.text_projection(output.pooler_output)
            return pool(network(**tokens).last_hidden_state, tokens["attention_mask"])

        return run

    def _siglip(self, model: Any, tokenizer: Any) -> Callable[[list[str]], Tensor]:
        precision = quicken(model.text_model, self.spec, self.device, last_token_only=True)

        def run(texts: list[str]) -> Tensor:
            # SigLIP reads its last position, so it only works lower-cased and padded as in training.
            lowered = [text.lower() for text in texts]
            tokens = tokenizer(lowered, padding="max_length", max_length=SIGLIP_TOKENS, truncation=True)
            with precision:
                return model.text_model(input_ids=torch.tensor(tokens["input_ids"], device=self.device)).pooler_output

        return run
