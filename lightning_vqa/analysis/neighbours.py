"""The answers that the text features take to be alike (Jabri et al., Table 4)."""

from functools import partial

import numpy as np
import pyarrow as pa

from lightning_vqa.data.encoding import check_text_encoders
from lightning_vqa.data.fitting import fit_texts
from lightning_vqa.data.inputs import TextFeatures
from lightning_vqa.data.module import VQAData
from lightning_vqa.data.preprocessing import Preprocessing
from lightning_vqa.data.questions import QuestionTable
from lightning_vqa.features.extraction import encode_texts
from lightning_vqa.hardware import default_device
from lightning_vqa.networks import NearestNeighbour
from lightning_vqa.networks.batch import given
from lightning_vqa.sources.base import SCHEMA

_TEXT_READER = NearestNeighbour("Q")  # Any network that reads one vector for each text would do.


def nearest_answers(data: VQAData, queries: list[str], count: int = 5) -> dict[str, list[tuple[str, float]]]:
    """For each query, the nearest of the data's other right answers, with their cosines."""
    names = data.text_encoders or [data.source.text_encoder]
    check_text_encoders(names, _TEXT_READER.reads)
    answers, _ = QuestionTable(data.source.table(data.root, choices=False)).answers
    texts = list(dict.fromkeys([*queries, *answers]))
    vectors, is_answer, nearest = _vectors(texts, names), np.isin(texts, answers), {}
    for query in queries:
        cosines = vectors @ vectors[texts.index(query)] / len(names)
        others = (other for other in np.argsort(-cosines, kind="stable") if is_answer[other] and texts[other] != query)
        nearest[query] = [(texts[other], float(cosines[other])) for other in list(others)[:count]]
    return nearest


def _vectors(texts: list[str], encoders: list[str]) -> np.ndarray:
    table, rows = pa.Table.from_pylist([{"question": text} for text in texts], SCHEMA), np.arange(len(texts))
    steps = fit_texts(Preprocessing(), QuestionTable(table), rows, _TEXT_READER, encoders)
    features = TextFeatures(texts, steps, partial(encode_texts, device=default_device()))
    return given(features.gather(rows, _TEXT_READER.reads).vectors).numpy()
