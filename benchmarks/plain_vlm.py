"""The language model's baseline: transformers and peft, with the product's model, adapters, tile and precision.

Its inputs are prepared before the clock starts, its tower is frozen, and only answers go through the vocabulary layer.
"""

import peft
import plain
import torch
import transformers
from PIL import Image
from torch.nn import functional as F

from lightning_vqa.networks.language.chat import as_sentence


class PlainVLM:
    def __init__(self, network, half):
        spec, self.prompt, self.half = network.base_model, network.prompt, half
        self.processor = transformers.AutoProcessor.from_pretrained(spec.name, do_image_splitting=False)
        model = transformers.AutoModelForImageTextToText.from_pretrained(spec.name, dtype=half or torch.float32)
        layers = r".*text_model.*_proj"
        config = peft.LoraConfig(r=network.rank, lora_alpha=2 * network.rank, target_modules=layers)
        self.model = peft.get_peft_model(model, config).to(plain.DEVICE)

    def batch(self, conversations):
        """The inputs for some (photo, [(question, answer), ...]), and where their answers are."""
        texts = [self._text(turns) for _, turns in conversations]
        images = [[Image.open(photo).convert("RGB")] for photo, _ in conversations]
        inputs = self.processor(text=texts, images=images, padding=True, padding_side="right", return_tensors="pt")
        is_answer = torch.zeros_like(inputs["input_ids"], dtype=torch.bool)
        end, cue = self.processor.tokenizer.convert_tokens_to_ids(["<end_of_utterance>", ":"])
        for row, tokens in zip(is_answer, inputs["input_ids"].tolist(), strict=True):
            ends = [place for place, token in enumerate(tokens) if token == end]
            for asked, answered in zip(ends[::2], ends[1::2], strict=True):
                row[tokens.index(cue, asked) + 1 : answered + 1] = True
        return dict(inputs.to(plain.DEVICE, dtype=self.model.dtype)), is_answer.to(plain.DEVICE)

    def log_likelihoods(self, inputs, is_answer):
        places = is_answer.any(0).nonzero()[:, 0]
        with torch.autocast(plain.DEVICE.type, self.half, enabled=self.half is not None):
            logits = self.model(**inputs, logits_to_keep=places - 1, use_cache=False).logits
        targets = inputs["input_ids"][:, places].masked_fill(~is_answer[:, places], -100)
        return (
            -F.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), reduction="none").view_as(targets).sum(1)
        )

    def train(self, batches):
        optimizer = torch.optim.AdamW(
            [weight for weight in self.model.parameters() if weight.requires_grad], fused=True
        )
        self.model.train()
        for batch in batches:
            (-self.log_likelihoods(*batch).mean()).backward()
            optimizer.step()
            optimizer.zero_grad()

    @torch.inference_mode()
    def score(self, batches, sharing=1):
        """Each sequence's score. Every `sharing` consecutive ones have their photo encoded once."""
        self.model.eval()
        scores = []
        for inputs, is_answer in batches:
            if sharing > 1:
                tokens = self.model.get_image_features(inputs["pixel_values"][::sharing]).pooler_output
                text = {name: inputs[name] for name in ("input_ids", "attention_mask")}
                inputs = text | {"image_hidden_states": tokens.repeat_interleave(sharing, 0)}
            scores.append(self.log_likelihoods(inputs, is_answer))
        return torch.cat(scores).cpu()

    def _text(self, turns):
        messages = []
        for question, answer in turns:
            first = [{"type": "image"}, {"type": "text", "text": self.prompt.format(question=question)}]
            messages += [
                {"role": "user", "content": [{"type": "text", "text": question}] if messages else first},
                {"role": "assistant", "content": [{"type": "text", "text": as_sentence(answer)}]},
            ]
        return self.processor.apply_chat_template(messages)
