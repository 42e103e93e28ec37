"""Networks: settings that build plain modules, which know tensors only."""

from lightning_vqa.networks.base import Network, NetworkModule
from lightning_vqa.networks.baselines import AlwaysYes, NearestNeighbour, TypePrior
from lightning_vqa.networks.batch import Batch, Ranking
from lightning_vqa.networks.classifier import Classifier
from lightning_vqa.networks.grounded import GroundedAnswerer, GroundedScorer
from lightning_vqa.networks.language.network import VLM
from lightning_vqa.networks.lstms import DeepLSTM, JoinedLSTM, SentenceLSTM, StoryLSTM
from lightning_vqa.networks.needs import Head, MultipleChoice, OpenEnded, Reads, Shapes
from lightning_vqa.networks.scorers import MLP, Bilinear, Linear

BUILT_IN: dict[str, type[Network]] = {
    network.__name__: network
    for network in (
        AlwaysYes,
        Bilinear,
        Classifier,
        DeepLSTM,
        GroundedAnswerer,
        GroundedScorer,
        JoinedLSTM,
        Linear,
        MLP,
        NearestNeighbour,
        SentenceLSTM,
        StoryLSTM,
        TypePrior,
        VLM,
    )
}

__all__ = ["Batch", "Head", "MultipleChoice", "Network", "NetworkModule", "OpenEnded", "Ranking", "Reads", "Shapes"]
__all__ += BUILT_IN
