"""The LightningModule, for any network."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule
from lightning.pytorch.callbacks import EarlyStopping
from torch import Tensor

from lightning_vqa.data.module import VQAData
from lightning_vqa.data.prepared import Prepared, fit_steps, prepare
from lightning_vqa.data.preprocessing import Preprocessing
from lightning_vqa.data.sampling import Rows
from lightning_vqa.errors import UserError
from lightning_vqa.hardware import default_device
from lightning_vqa.inference.folder import load_model, save_model
from lightning_vqa.inference.model import VQAModel
from lightning_vqa.inference.trained import Trained
from lightning_vqa.messages import log
from lightning_vqa.metrics.accuracy import Accuracy
from lightning_vqa.networks import Batch, Network, NetworkModule, Ranking
from lightning_vqa.networks.names import config_of, network_named
from lightning_vqa.training import checkpoints
from lightning_vqa.training.abstention import fit_familiar
from lightning_vqa.training.calibration import calibrate
from lightning_vqa.training.optimisation import make_optimizer, one_cycle
from lightning_vqa.training.predictions import Prediction, predict
from lightning_vqa.training.recipe import dataset_name, portable_recipe

_TRAINER_OPTIONS = "max_epochs", "max_steps", "gradient_clip_val", "accumulate_grad_batches"


class VQAModule(LightningModule):
    """A network, the steps that are fitted for it, and how to train it.

    The network's sizes depend on the data, so it is built when the module first meets some. The module logs
    `train/loss`, `val/accuracy` and `test/accuracy`, the last two also by type, as in `val/accuracy/number`.

    Args:
        network: The network's settings, from `lightning_vqa.networks` or your own.
        optimizer: SGD has momentum 0.9.
        learning_rate: The peak rate.
        weight_decay: Decoupled for AdamW; an L2 penalty for SGD.
        schedule: One cycle warms up, then anneals over `trainer.max_epochs`.
        patience: Stop after this many epochs with no better validation accuracy.
    """

    network: NetworkModule

    def __init__(
        self,
        network: Network | dict[str, Any],
        optimizer: Literal["adamw", "sgd"] = "adamw",
        learning_rate: float = 2e-3,
        weight_decay: float = 0.01,
        schedule: Literal["one-cycle", "constant"] = "one-cycle",
        patience: int | None = None,
    ) -> None:
        super().__init__()
        if isinstance(network, dict):
            network = network_named(network["class_path"])(**network["init_args"])
        self.settings = network
        network = config_of(self.settings)  # Plain values, so that a checkpoint loads with `weights_only`.
        self.save_hyperparameters()
        self._trained: Trained | None = None
        self._is_calibrated = False
        self._builds_at_fit = True
        self._validation_data: VQAData | None = None
        self._prepared: dict[VQAData, Prepared] = {}
        self._accuracies: dict[str, Accuracy] = {}

    # Building, and becoming a saved model.

    @classmethod
    def from_pretrained(cls, model: str | Path | Trained, network: type[Network] | None = None, **options: Any) -> Self:
        """A saved model, to test or to fine-tune. `fit` adds the new data's words and answers to its own."""
        trained = model if isinstance(model, Trained) else load_model(model, network)
        module = cls(trained.settings, **options)
        module._adopt(trained, is_calibrated=True)
        return module.train()

    @property
    def trained(self) -> Trained:
        """The network and its fitted steps, as they stand."""
        if self._trained is None:
            raise UserError("This module has not met any data yet. Fit it, or call `module.build(data)`.")
        return self._trained

    def build(self, data: VQAData, device: torch.device | None = None, steps: Preprocessing | None = None) -> None:
        """Encode the data, fit the steps on its training split, and make the network. `Trainer.fit` calls this.

        Args:
            data: What the network is for. A module that is built already keeps what it knows, and is extended.
            device: Where the frozen encoders run. By default a GPU if there is one.
            steps: Steps that were fitted for another network on the same rows, to start from.
        """
        earlier, device = self._trained, device or default_device()
        self.settings = self.settings.settled(data.corpus.choices)
        self.hparams["network"] = config_of(self.settings)
        with torch.random.fork_rng(devices=[]):  # So that the first weights do not depend on what is cached.
            start = steps or (earlier.preprocessing if earlier else Preprocessing())
            prepared = prepare(data, self.settings, device, fit_steps(data, self.settings, device, start))
            priming = prepared.priming()
        network = self.settings.build(prepared.shapes)
        if earlier:
            network.take_weights(earlier.network)
        network.prime(*priming)
        recipe = portable_recipe(self.hparams, data, prepared.preprocessing, fine_tuned=bool(earlier))
        abstention = fit_familiar(prepared, earlier.abstention if earlier else None)
        facts = {"dataset": dataset_name(data.source), "recipe": recipe, "abstention": abstention}
        self._adopt(Trained(self.settings, network, prepared.shapes, prepared.preprocessing, **facts))  # type: ignore[arg-type]
        self._prepared, self._validation_data, self._builds_at_fit = {data: prepared}, data, False

    def prepared(self, data: VQAData, device: torch.device | None = None) -> Prepared:
        """The data under this module's fitted steps. It is encoded on first use."""
        if data not in self._prepared:
            with torch.autocast(self.device.type, enabled=False), torch.inference_mode(False):
                self._prepared[data] = prepare(data, self.settings, device or self.device, self.trained.preprocessing)
        return self._prepared[data]

    def calibrated(self, data: VQAData | None = None) -> Trained:
        """`trained`, with its temperature fitted on validation if the weights have changed since it last was."""
        data = self._validation_data or data
        if not self._is_calibrated and data and "val" in data.splits:
            self._trained = calibrate(self.trained, self.prepared(data), data.splits["val"], self.device)
            self._is_calibrated = True
        return self.trained

    def to_model(self, data: VQAData | None = None) -> VQAModel:
        """A copy that answers questions. After `load_from_checkpoint`, give the data whose val split calibrates it."""
        trained = self._finished(data)
        return VQAModel(replace(trained, network=deepcopy(trained.network)))

    def save_pretrained(self, folder: str | Path, data: VQAData | None = None, *, overwrite: bool = False) -> None:
        """Save a model that `from_pretrained` loads. Among ranks, only the first writes."""
        if self.global_rank == 0:
            save_model(self._finished(data), Path(folder).expanduser(), overwrite)

    # The steps.

    def forward(self, batch: Rows | Batch) -> Ranking:
        """The scores of each question's candidates, for a loader's batch or for tensors."""
        if isinstance(batch, Rows):
            if self._trained is None:
                self.build(batch.data)
            batch = self.prepared(batch.data).batcher.batch(batch.numbers)
        return self.network.rank(batch.to(self.device))

    def training_step(self, rows: Rows, _: int = 0) -> Tensor | None:
        """The loss of this rank's share of the rows."""
        if not self.settings.learns:
            return None
        share = np.array_split(rows.numbers, self._ranks)[self.global_rank]
        batch = self.prepared(rows.data).training_batch(share, np.random.default_rng([*rows.seed, self.global_rank]))
        loss, self._is_calibrated = self.network.loss(batch.to(self.device)), False
        self.log("train/loss", loss, on_step=False, on_epoch=True, prog_bar=True, batch_size=1, sync_dist=True)
        return loss

    def validation_step(self, rows: Rows, batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        """Score this rank's share of the rows."""
        prepared = self.prepared(rows.data)
        table, scores, types = prepared.corpus.table, [], []
        if not table.labelled[rows.numbers].all():
            raise UserError(f"The {rows.split} split has no answers to score against. Use `trainer.predict`.")
        for part in self._own_parts(rows):
            batch = prepared.batcher.batch(part)
            tied = prepared.batcher.best(batch, self(batch))
            scores += (prepared.corpus.score(part, tied) * prepared.readable[part]).tolist()
            types += table.types(part)
        if rows.split not in self._accuracies:
            self._accuracies[rows.split] = Accuracy(table.type_names).to(self.device)
        self._accuracies[rows.split].update(scores, types)

    def test_step(self, rows: Rows, batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        """As validation, but in fp32, as the saved model answers."""
        with torch.autocast(self.device.type, enabled=False):
            self.validation_step(rows)

    def predict_step(self, rows: Rows, batch_idx: int = 0, dataloader_idx: int = 0) -> list[Prediction]:
        """The predictions for this rank's share of the rows."""
        trained, prepared = self.calibrated(rows.data), self.prepared(rows.data)
        return [found for part in self._own_parts(rows) for found in predict(trained, prepared, part, self.device)]

    def on_validation_epoch_end(self) -> None:
        """Log the accuracies of the rows that were scored."""
        accuracies, self._accuracies = self._accuracies, {}
        for split, accuracy in accuracies.items():
            for name, value in accuracy.compute().items():
                self.log(f"{split}/{name}", value, prog_bar=name == "accuracy", sync_dist=True)

    def on_test_epoch_end(self) -> None:
        """Log the accuracies of the rows that were scored."""
        self.on_validation_epoch_end()

    # Lightning's other hooks.

    def setup(self, stage: str) -> None:
        """Build for the data at hand. Not in `prepare_data`, so that all ranks share the encoding."""
        self._accuracies = {}
        if self._builds_at_fit if stage == "fit" else self._trained is None:
            self.build(self._attached_data(stage), self.trainer.strategy.root_device)

    def on_fit_start(self) -> None:
        """Note in the recipe those of the Trainer's options that shape the model."""
        options = {name: value for name in _TRAINER_OPTIONS if (value := getattr(self.trainer, name)) is not None}
        self._trained = replace(self.trained, recipe=self.trained.recipe | {"trainer": options})

    def configure_optimizers(self) -> Any:
        """The optimiser and its schedule."""
        if not self.settings.learns:
            return None
        options = self.hparams
        optimizer = make_optimizer(
            options["optimizer"], self.parameters(), options["learning_rate"], options["weight_decay"], self.trainer
        )
        if options["schedule"] == "constant":
            return optimizer
        scheduler = one_cycle(optimizer, self.trainer.estimated_stepping_batches)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def configure_callbacks(self) -> list[Callback]:
        """Early stopping, if there is a `patience`."""
        patience = self.hparams["patience"]
        return [] if patience is None else [EarlyStopping("val/accuracy", patience=patience, mode="max")]

    def get_extra_state(self) -> Tensor:
        """The fitted steps, which are part of the `state_dict`."""
        return checkpoints.pack(self.trained.describe(), self._is_calibrated)

    def set_extra_state(self, state: Tensor) -> None:
        """Take over the fitted steps, and build the network that the rest of the `state_dict` belongs to."""
        description, is_calibrated = checkpoints.unpack(state)
        self._adopt(Trained.from_description(description, type(self.settings), self._trained), is_calibrated)
        self._builds_at_fit = False

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Give a checkpoint of format 1 the fitted steps that it lacks."""
        if "built_for" in checkpoint:
            checkpoints.check_format_1(checkpoint["built_for"], self.trained)
            checkpoint["state_dict"]["_extra_state"] = self.get_extra_state()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_prepared": {}, "_validation_data": None}  # A copy leaves the data behind.

    def _adopt(self, trained: Trained, is_calibrated: bool = False) -> None:
        self.settings, self.network = trained.settings, trained.network.to(self.device)
        self._trained, self._is_calibrated, self._prepared = trained, is_calibrated, {}

    def _attached_data(self, stage: str) -> VQAData:
        if data := getattr(self.trainer, "datamodule", None):
            return data
        if stage != "fit":
            raise UserError("This module has not been fitted. Pass `datamodule=`, or call `module.build(data)`.")
        self.trainer.fit_loop.setup_data()
        return self.trainer.train_dataloader.data  # type: ignore[union-attr]

    def _finished(self, data: VQAData | None) -> Trained:
        trained = self.calibrated(data or getattr(self._trainer, "datamodule", None))
        if not self._is_calibrated:
            log.warning("The model's scores are not calibrated, for lack of a validation split. Pass the data.")
        return trained

    @property
    def _ranks(self) -> int:
        return self._trainer.world_size if self._trainer else 1

    def _own_parts(self, rows: Rows) -> list[np.ndarray]:
        """Ranks take turns at the parts that one process would make, so that their results are exactly its results."""
        size = self.settings.questions_at_once
        parts = [rows.numbers[start : start + size] for start in range(0, len(rows), size)]
        return [part for turn, part in enumerate(parts, rows.place) if turn % self._ranks == self.global_rank]
