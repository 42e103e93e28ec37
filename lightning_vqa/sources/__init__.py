"""Data sets. Each gives one table of questions and a way to read their images."""

from lightning_vqa.sources.aokvqa import AOKVQA
from lightning_vqa.sources.babi import Babi
from lightning_vqa.sources.base import Source
from lightning_vqa.sources.cauldron import Cauldron
from lightning_vqa.sources.daquar import DAQUAR
from lightning_vqa.sources.easy_vqa import EasyVQA
from lightning_vqa.sources.finding import find_source
from lightning_vqa.sources.hub import Hub
from lightning_vqa.sources.in_memory import InMemory
from lightning_vqa.sources.prompts import Prompt, read_prompts
from lightning_vqa.sources.table import Table
from lightning_vqa.sources.visual7w import Visual7W
from lightning_vqa.sources.vqa import VQA
from lightning_vqa.sources.vqa_rad import VQARAD
from lightning_vqa.tables.columns import Columns

__all__ = [
    "AOKVQA",
    "DAQUAR",
    "VQA",
    "VQARAD",
    "Babi",
    "Cauldron",
    "Columns",
    "EasyVQA",
    "Hub",
    "InMemory",
    "Prompt",
    "Source",
    "Table",
    "Visual7W",
    "find_source",
    "read_prompts",
]
