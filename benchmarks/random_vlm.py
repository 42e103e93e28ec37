"""An untrained model of SmolVLM-256M's size, for a machine with no network."""

from contextlib import contextmanager
from unittest.mock import patch

import generated
import tokenizers
import torch
import transformers
from huggingface_hub import constants

_COMMIT = "0" * 40
_SPECIALS = ["<pad>", "<|im_start|>", "<end_of_utterance>", "<image>", "<fake_token_around_image>", "<global-img>"]
_TEMPLATE = (
    "<|im_start|>{% for m in messages %}{{ m.role | capitalize }}:{{ '' if m.content[0].type == 'image' else ' ' }}"
    "{% for part in m.content %}{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}"
    "{{ '<end_of_utterance>\n' }}{% endfor %}{{ 'Assistant:' if add_generation_prompt }}"
)


@contextmanager
def in_place_of(name, hub_cache):
    """Within it, that name gives the untrained model, from a Hub cache of its own."""
    repo = hub_cache / f"models--{name.replace('/', '--')}"
    if not repo.exists():
        for part in (_processor(), _model()):
            part.save_pretrained(repo / "snapshots" / _COMMIT)
        (repo / "refs").mkdir()
        (repo / "refs/main").write_text(_COMMIT)
    with patch.multiple(constants, HF_HUB_CACHE=str(hub_cache), HF_HUB_OFFLINE=True):
        yield


def _processor():
    """Each made-up word is one token, as common words are for the real model."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Split(tokenizers.Regex(r" ?\w+|\W"), "isolated")
    words = [*generated.WORDS, *map(str.capitalize, generated.WORDS)]
    texts = [" " + " ".join(words), "User:Give a very brief answer.\nAssistant: ?", "\n".join(generated.WORDS)]
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=49_000, special_tokens=_SPECIALS, show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    marks = dict(zip(("pad_token", "bos_token", "eos_token"), _SPECIALS, strict=False))
    return transformers.Idefics3Processor(
        transformers.Idefics3ImageProcessor(size={"longest_edge": 2048}, max_image_size={"longest_edge": 512}),
        transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **marks),
        image_seq_len=64,
        chat_template=_TEMPLATE,
    )


def _model():
    def shape(width, inner, layers, heads):
        names = "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads"
        return dict(zip(names, (width, inner, layers, heads), strict=True))

    config = transformers.Idefics3Config(
        vision_config=shape(768, 3072, 12, 12) | {"image_size": 512, "patch_size": 16},
        text_config=shape(576, 1536, 30, 9) | {"num_key_value_heads": 3, "vocab_size": 49_280, "pad_token_id": 0},
        scale_factor=4,
        image_token_id=_SPECIALS.index("<image>"),
        pad_token_id=0,
    )
    return transformers.Idefics3ForConditionalGeneration(config).to(torch.bfloat16)
