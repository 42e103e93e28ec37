"""Networks: plain modules that know tensors only."""

from lightning_vqa.networks.base import Network
from lightning_vqa.networks.baselines import AlwaysYes, NearestNeighbour, TypePrior
from lightning_vqa.networks.grounded import GroundedAnswerer, GroundedScorer
from lightning_vqa.networks.lstms import DeepLSTM, JoinedLSTM, SentenceLSTM, StoryLSTM
from lightning_vqa.networks.scorers import MLP, Bilinear, Classifier, Linear

__all__ = [
    "MLP",
    "AlwaysYes",
    "Bilinear",
    "Classifier",
    "DeepLSTM",
    "GroundedAnswerer",
    "GroundedScorer",
    "JoinedLSTM",
    "Linear",
    "NearestNeighbour",
    "Network",
    "SentenceLSTM",
    "StoryLSTM",
    "TypePrior",
]
