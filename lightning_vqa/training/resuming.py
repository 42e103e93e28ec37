"""Continuing a run, and refusing to where that would lose or misstate work."""

from pathlib import Path

import numpy as np

from lightning_vqa.data.module import VQAData
from lightning_vqa.data.questions import factorise
from lightning_vqa.errors import UserError
from lightning_vqa.files import digest, fingerprint
from lightning_vqa.training.checkpoints import DATA_CHANGED
from lightning_vqa.training.config import Config, Settings
from lightning_vqa.training.folders import RunFolder

_FIXED = ("model.", "data.", "seed_everything", "init", "folds", "seeds", "cross_validate")
_FREE = ("data.root", "data.source.init_args.image_folder", "data.eval_batch_size")  # The data may have moved.


def resumed_settings(config: Config, run: str) -> Settings:
    """The run's own config, under options that may change how it is carried out but not what it trains."""
    folder = RunFolder(Path(run).expanduser())
    if not folder.config.exists():
        raise UserError(f"There is no run to resume in {folder.path}. If it stopped while encoding, run it again.")
    if folder.metrics.exists() or (folder.model.exists() and not folder.has_checkpoint):
        raise UserError(f"The run in {folder.path} has finished. To fine-tune it on new data, use `init={run}`.")
    saved = ["--cross_validate=false", f"--config={folder.config}"]  # A run of format 1 has no such option.
    settings = config.under(*saved).parse()
    if settings["out"]:
        raise UserError("A resumed run stays in its own folder, so leave out `out`.")
    before, now = dict(Config(config.parser, saved).parse().values.items()), dict(settings.values.items())
    has_parts = before["seeds"] > 1 or before["folds"]  # Some of which may have finished.
    fixed = (*_FIXED, "trainer.max_epochs", "trainer.max_steps") if has_parts else _FIXED
    for name in before | now if folder.has_checkpoint else ():
        if name.startswith(fixed) and name not in _FREE and before.get(name) != now.get(name):
            raise UserError(
                f"`{name.replace('.init_args', '')}` has changed from {before.get(name)}, and a resumed run would not "
                "be what its config says. Leave it as it was, or start a new run."
            )
    return settings


def check_same_data(folder: RunFolder, data: VQAData) -> None:
    """Note a hash of the data's content, or compare it with the one noted when the run began."""
    corpus, path = data.corpus, folder.data_fingerprint
    questions, (question,) = factorise(corpus.table.arrow["question"])
    answers, given = corpus.table.answers
    arrays = question, given.values, corpus.table.label, corpus.photos, *data.splits.rows.values()
    current = fingerprint(questions, answers, [digest(np.ascontiguousarray(array).tobytes()) for array in arrays])
    if folder.has_checkpoint and path.exists() and path.read_text(encoding="utf-8") != current:
        raise UserError(DATA_CHANGED)
    path.write_text(current, encoding="utf-8")
