"""The textbook way, in transformers and peft alone: one sequence for each answer, through the whole model."""

import peft
import torch
import transformers as hf

from lightning_vqa.encoders.spec import EncoderSpec
from tests.language.miniatures import LLAVA, TEXT_ONLY


class Plain:
    def __init__(self, encoder, adapter_folder, prompt):
        self.spec, self.prompt = EncoderSpec.parse(encoder), prompt
        self.reads_text_only = self.spec.name == TEXT_ONLY
        loader = hf.AutoModelForCausalLM if self.reads_text_only else hf.AutoModelForImageTextToText
        self.model = peft.PeftModel.from_pretrained(
            loader.from_pretrained(self.spec.name), adapter_folder, is_trainable=True
        ).eval()
        self.processor = hf.AutoProcessor.from_pretrained(self.spec.name)
        self.tokenizer = getattr(self.processor, "tokenizer", self.processor)
        if hasattr(getattr(self.processor, "image_processor", None), "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = False

    def inputs(self, picture, question, answer=None):
        def message(role, text, images=0):
            parts = [{"type": "image"}] * images + [{"type": "text", "text": text}]
            return {"role": role, "content": text if self.reads_text_only else parts}

        chat = [message("user", self.prompt.format(question=question), picture is not None)]
        chat += [] if answer is None else [message("assistant", answer)]
        text = self.processor.apply_chat_template(chat, add_generation_prompt=answer is None, tokenize=False)
        if answer is not None:
            text = text.rstrip() + "</s>" * (self.spec.name == LLAVA)
        if picture is None:
            return self.tokenizer(text, return_tensors="pt")
        picture = picture.resize((self.spec.size,) * 2) if self.spec.size else picture
        return self.processor(text=[text], images=[picture], return_tensors="pt")

    def log_likelihood(self, picture, question, answer):
        inputs, start = self.inputs(picture, question, answer), self.inputs(picture, question)["input_ids"].shape[1]
        following = self.model(**inputs).logits[0, start - 1 : -1].log_softmax(-1)
        return following.gather(1, inputs["input_ids"][0, start:, None]).sum()

    @torch.no_grad()
    def write(self, picture, question, beams, length):
        inputs = self.inputs(picture, question)
        options = {"length_penalty": 0.0} if beams > 1 else {}
        end = self.tokenizer.eos_token_id
        tokens = self.model.generate(**inputs, num_beams=beams, max_new_tokens=length, eos_token_id=end, **options)
        return tokens[0, inputs["input_ids"].shape[1] :].tolist()

    def gradients(self):
        return [weight.grad for name, weight in self.model.named_parameters() if "lora_" in name]
