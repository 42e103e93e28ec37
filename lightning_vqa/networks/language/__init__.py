"""A pretrained vision-language model, tuned with LoRA adapters on prefix trees over cached image tokens."""
