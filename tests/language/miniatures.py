"""Untrained miniatures of each family of vision-language model, with its real processor and file formats."""

IDEFICS, SMOLVLM, LLAVA, QWEN2, QWEN25 = "test/idefics3", "test/smolvlm", "test/llava", "test/qwen2", "test/qwen2.5"
FAMILIES = [IDEFICS, SMOLVLM, LLAVA, f"{QWEN2},size=24", f"{QWEN25},size=24"]
TEXT_ONLY = "test/llama"

_PARTS = "{% for part in m.content %}{{ part.text if part.type == 'text' else IMAGE }}{% endfor %}"
_SMOL_TEMPLATE = (
    "<s>{% for m in messages %}{{ m.role | capitalize }}:{{ '' if m.content[0].type == 'image' else ' ' }}"
    + _PARTS.replace("IMAGE", "'<image>'")
    + "{{ '<end_of_utterance>\n' }}{% endfor %}{{ 'Assistant:' if add_generation_prompt }}"
)
_LLAVA_TEMPLATE = (
    "{% for m in messages %}{{ m.role | upper }}: "
    + _PARTS.replace("IMAGE", "'<image>\n'")
    + " {% endfor %}{{ 'ASSISTANT:' if add_generation_prompt }}"
)
_CHATML_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role + '\n' }}BODY{{ '<|im_end|>\n' }}{% endfor %}"
    "{{ '<|im_start|>assistant\n' if add_generation_prompt }}"
)
_QWEN_BODY = _PARTS.replace("IMAGE", "'<|vision_start|><|image_pad|><|vision_end|>'")
_SIZE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48}
_VISION = _SIZE | {"image_size": 16, "patch_size": 4}


def publish_all(server, folder):
    import torch

    builders = {IDEFICS: _smol, SMOLVLM: _smol, LLAVA: _llava, QWEN2: _qwen, QWEN25: _qwen, TEXT_ONLY: _text_only}
    for name, build in builders.items():
        torch.manual_seed(0)
        model, processor = build(name)
        model.lm_head.weight.data *= 3  # Or, with this layer frozen, it could never be sure of a token.
        for part in (model, processor):
            part.save_pretrained(folder / name)
        server.publish(name, folder / name)


def _tokenizer(specials, adds_start=False, **named):
    """Bytes, with a few merges, so that a space joins the word after it as it does in real vocabularies."""
    import tokenizers
    import transformers as hf

    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        special_tokens=["<pad>", "<s>", "</s>", *specials],
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    words = "Give a very brief answer What colour is it the Red Green Blue Yes No Two Assistant ASSISTANT User USER"
    tokenizer.train_from_iterator([words, *words.split(), "assistant", "user"], trainer)
    if adds_start:
        tokenizer.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    marks = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"}
    return hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **marks | named)


def _text(tokenizer):
    ids = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": tokenizer.eos_token_id}
    shape = {"vocab_size": len(tokenizer), "num_key_value_heads": 2, "max_position_embeddings": 512}
    return _SIZE | ids | shape | {"initializer_range": 0.2}  # Large weights, so that context changes the outputs.


def _smol(name):
    import transformers as hf

    family = "Idefics3" if name == IDEFICS else "SmolVLM"
    specials = ["<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
    tokenizer = _tokenizer(specials, eos_token="<end_of_utterance>")
    images = getattr(hf, f"{family}ImageProcessor")(size={"longest_edge": 32}, max_image_size={"longest_edge": 16})
    videos = {} if name == IDEFICS else {"video_processor": hf.SmolVLMVideoProcessor()}
    processor = getattr(hf, f"{family}Processor")(
        images, tokenizer, **videos, image_seq_len=4, chat_template=_SMOL_TEMPLATE
    )
    config = getattr(hf, f"{family}Config")(
        vision_config=_VISION, text_config=_text(tokenizer), scale_factor=2, image_token_id=3, pad_token_id=0
    )
    return getattr(hf, f"{family}ForConditionalGeneration")(config), processor


def _llava(_):
    import transformers as hf

    tokenizer = _tokenizer(["<image>"], adds_start=True)
    processor = hf.LlavaProcessor(
        hf.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size={"height": 16, "width": 16}),
        tokenizer,
        patch_size=4,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=_LLAVA_TEMPLATE,
    )
    config = hf.LlavaConfig(
        vision_config=hf.CLIPVisionConfig(**_VISION),
        text_config=hf.LlamaConfig(**_text(tokenizer)),
        image_token_index=3,
    )
    return hf.LlavaForConditionalGeneration(config), processor


def _qwen(name):
    import transformers as hf

    family = "Qwen2VL" if name == QWEN2 else "Qwen2_5_VL"
    marks = ["<|image_pad|>", "<|video_pad|>", "<|vision_start|>", "<|vision_end|>", "<|im_start|>", "<|im_end|>"]
    tokenizer = _tokenizer(marks, eos_token="<|im_end|>", bos_token=None)
    processor = getattr(hf, f"{family}Processor")(
        hf.Qwen2VLImageProcessor(patch_size=4, size={"shortest_edge": 64, "longest_edge": 4096}),
        tokenizer,
        hf.Qwen2VLVideoProcessor(),
        chat_template=_CHATML_TEMPLATE.replace("BODY", _QWEN_BODY),
    )
    own = {"embed_dim": 32} if name == QWEN2 else {"out_hidden_size": 32, "intermediate_size": 48, "window_size": 16}
    config = getattr(hf, f"{family}Config")(
        vision_config={"depth": 1, "hidden_size": 32, "num_heads": 2, "patch_size": 4} | own,
        text_config=_text(tokenizer) | {"rope_parameters": {"rope_theta": 10.0, "mrope_section": [2, 1, 1]}},
        image_token_id=3,
        video_token_id=4,
        vision_start_token_id=5,
        vision_end_token_id=6,
    )
    return getattr(hf, f"{family}ForConditionalGeneration")(config), processor


def _text_only(_):
    import transformers as hf

    tokenizer = _tokenizer(["<|im_start|>", "<|im_end|>"], eos_token="<|im_end|>")
    tokenizer.chat_template = _CHATML_TEMPLATE.replace("BODY", "{{ m.content }}")
    return hf.LlamaForCausalLM(hf.LlamaConfig(**_text(tokenizer))), tokenizer
