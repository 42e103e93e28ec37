"""The answers that the text features take to be alike (Jabri et al., Table 4)."""

import numpy as np
import pyarrow as pa

from lightning_vqa.data.corpus import Corpus
from lightning_vqa.data.fitting import Fitter, check_text_encoders
from lightning_vqa.data.module import VQAData
from lightning_vqa.data.preprocessing import Preprocessing
from lightning_vqa.hardware import default_device
from lightning_vqa.networks.batch import Needs
from lightning_vqa.sources.base import SCHEMA


def nearest_answers(data: VQAData, queries: list[str], count: int = 5) -> dict[str, list[tuple[str, float]]]:
    """For each query, the nearest of the data's other right answers, with their cosines."""
    needs, names = Needs(image=False, vectors=True), data.text_encoders or [data.source.text_encoder]
    check_text_encoders(names, needs)
    answers, _ = Corpus(data.source.questions(data.root, choices=False).data.table).answers
    texts = list(dict.fromkeys([*queries, *answers]))
    fitter = Fitter(
        Corpus(pa.Table.from_pylist([{"question": text} for text in texts], SCHEMA)), needs, default_device()
    )
    everything = np.arange(len(texts))
    vectors = fitter.text_bank(fitter.fit_texts(Preprocessing(), names, everything)).gather(everything, needs).vectors
    is_answer = np.isin(texts, answers)
    nearest = {}
    for query in queries:
        cosines = (vectors @ vectors[texts.index(query)]).numpy() / len(names)
        others = (other for other in np.argsort(-cosines, kind="stable") if is_answer[other] and texts[other] != query)
        nearest[query] = [(texts[other], float(cosines[other])) for other in list(others)[:count]]
    return nearest
