"""Which frozen encoders a model gets: those that the user names, the source's, or those that it already has."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lightning_vqa.data.preprocessing import Preprocessing, TextEncoder
from lightning_vqa.encoders import words
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import UserError, require
from lightning_vqa.networks import Reads


def new_image_encoder(name: str, reads: Reads) -> EncoderSpec:
    """The encoder of this name, at today's commit. It keeps a grid only for a network that reads one."""
    spec = EncoderSpec.parse(name)
    if spec.kcnn:
        require("sklearn")  # Now, and not after every image has been encoded.
    if reads.patches and not spec.grid:
        raise UserError(f"This network attends over patches, so add ',grid=7' to {spec}, or turn its attention off.")
    return replace(spec, grid=spec.grid * reads.patches).pinned()


def check_same_image_encoder(saved: EncoderSpec, asked: str) -> None:
    """Refuse an encoder whose features a saved model would misread."""
    spec = EncoderSpec.parse(asked)
    settled = replace(spec, revision=spec.revision or saved.revision, scale=spec.scale or saved.scale)
    if replace(settled, grid=saved.grid and spec.grid, legacy=saved.legacy) != saved:
        raise UserError(f"The model's image encoder is {saved}, not {asked}. Leave `data.image_encoder` unset.")


def check_text_encoders(names: Sequence[str], reads: Reads) -> None:
    """Find mistakes before the images' long extraction."""
    for name in names if reads.vectors or reads.word_vectors else ():
        if words.names_word_vectors(name):
            words.check_available(name)
        elif reads.word_vectors:
            raise UserError(f"An LSTM reader needs word vectors, not {name}. Set `data.text_encoder=google-news`.")
        else:
            EncoderSpec.parse(name).pinned()


def carry_text_encoders(saved: Preprocessing, asked: Sequence[str], new_words: Sequence[str]) -> Preprocessing:
    """A saved model's steps, with vectors for new words where their source is among the encoders asked for."""
    carried = [_carried(*pair, new_words) for pair in zip(saved.text_encoders, asked, strict=False)]
    if len(asked) != len(saved.text_encoders) or not all(carried):
        raise UserError(
            f"The model's text encoder is {' and '.join(saved.text_encoder_names)}, not {' and '.join(asked)}. "
            "Leave `data.text_encoder` unset, or give the same one."
        )
    return replace(saved, text_encoders=tuple(filter(None, carried)))


def _carried(encoder: TextEncoder, name: str, new_words: Sequence[str]) -> TextEncoder | None:
    """The encoder, extended if it can be, or None if `name` is another one."""
    if isinstance(encoder, EncoderSpec):
        return encoder if name.partition(",")[0] == encoder.name else None
    if words.names_trained_vectors(name) or not words.names_word_vectors(name):
        return encoder if name == encoder.source else None
    more = words.pretrained_vectors(name, new_words)
    return encoder.extended(more) if np.array_equal(encoder.vectors[:1], more.vectors[:1]) else None
