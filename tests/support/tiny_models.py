"""Untrained miniatures of the real encoders, in their real file formats."""

BACKBONE, SIGLIP, CLIP, DINO, BERT = "timm/tiny", "test/siglip", "test/clip", "test/dinov2", "test/bert"
VIT = "test/vit"  # A classifier, so its checkpoint has no pooler.


def publish_all(server, folder):
    import timm
    import tokenizers
    import torch
    import transformers as hf

    torch.manual_seed(0)
    backbone = timm.create_model("test_resnet")
    for layer in backbone.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(layer.weight, 0.5, 1.5)
    backbone.pretrained_cfg["input_size"] = (3, 32, 32)
    timm.models._hub.save_for_hf(backbone, folder / BACKBONE, safe_serialization=True)

    letters = ["[PAD]", "[UNK]", *"abcdefghijklmnopqrstuvwxyz0123456789"]
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.BPE({t: i for i, t in enumerate(letters)}, [], unk_token="[UNK]")
    )
    tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]", model_max_length=64)
    size = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    text = size | {"vocab_size": len(letters), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    vision, square = size | {"image_size": 32, "patch_size": 4}, {"height": 32, "width": 32}
    cropped = {"size": {"shortest_edge": 36}, "crop_size": square}
    parts = {
        SIGLIP: [
            hf.SiglipModel(hf.SiglipConfig(text_config=text, vision_config=vision)),
            hf.SiglipImageProcessor(size=square),
        ],
        CLIP: [
            hf.CLIPModel(hf.CLIPConfig(text_config=text, vision_config=vision, projection_dim=24)),
            hf.CLIPImageProcessor(**cropped),
        ],
        DINO: [hf.Dinov2Model(hf.Dinov2Config(**vision)), hf.BitImageProcessor(**cropped)],
        BERT: [hf.BertModel(hf.BertConfig(**text))],
        VIT: [hf.ViTForImageClassification(hf.ViTConfig(**vision)), hf.ViTImageProcessor(size=square)],
    }
    for name, own in parts.items():
        for part in (*own, tokenizer):
            part.save_pretrained(folder / name)
    for name in (BACKBONE, *parts):
        server.publish(name, folder / name)
