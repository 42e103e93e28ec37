"""The LightningModule: optimisation and validation for any network."""

import math
from typing import Any, Literal

import torch
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor

from lightning_vqa.data.module import VQAData, run_seed
from lightning_vqa.errors import UserError
from lightning_vqa.files import fingerprint
from lightning_vqa.inference.folder import Trained
from lightning_vqa.networks import Network
from lightning_vqa.networks.batch import Batch, Ranking
from lightning_vqa.training.scoring import NO_ANSWER, Predictions, accuracies

_WARM_UP_SHARE = 0.1


class VQAModule(LightningModule):
    """A network, and how to train it.

    Args:
        network: The model, from `lightning_vqa.networks`.
        optimizer: SGD has momentum 0.9.
        learning_rate: The peak rate.
        weight_decay: Decoupled for AdamW; an L2 penalty for SGD.
        schedule: One cycle warms up, then anneals over `trainer.max_epochs`.
        patience: Stop after this many epochs with no better validation accuracy.
    """

    def __init__(
        self,
        network: Network,
        optimizer: Literal["adamw", "sgd"] = "adamw",
        learning_rate: float = 2e-3,
        weight_decay: float = 0.01,
        schedule: Literal["one-cycle", "constant"] = "one-cycle",
        patience: int | None = None,
    ) -> None:
        super().__init__()
        self.network = network
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.schedule = schedule
        self.patience = patience
        self.temperature = 1.0
        self.is_built = False
        self.starting_weights: dict[str, Tensor] = {}
        self._losses: list[Tensor] = []
        self._predictions: Predictions = {}

    @classmethod
    def evaluating(cls, trained: Trained) -> "VQAModule":
        module = cls(trained.network)
        module.temperature, module.is_built = trained.temperature, True
        return module

    def start_from(self, trained: Trained) -> None:
        """Fine-tune a saved network in place of this one."""
        self.network = type(trained.network)(**trained.network.settings)
        self.starting_weights = trained.network.state_dict()

    def without_image(self) -> "VQAModule":
        settings = self.optimizer, self.learning_rate, self.weight_decay, self.schedule, self.patience
        return VQAModule(self.network.without_image(), *settings)

    @property
    def data(self) -> VQAData:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def configure_model(self) -> None:
        if not self.is_built:
            with torch.device("cpu"):  # Where the batches that prime it are. Lightning moves it afterwards.
                self.build(self.data, self.trainer.strategy.root_device)

    def build(self, data: VQAData, device: torch.device) -> None:
        torch.manual_seed(run_seed())
        self.network.build(data.shapes)
        for name, tensor in self.network.state_dict().items() if self.starting_weights else ():
            saved = self.starting_weights[name]  # New words and answers add rows after the saved ones.
            shared = tuple(slice(min(sizes)) for sizes in zip(tensor.shape, saved.shape, strict=True))
            tensor[shared] = saved[shared]
        self.network.prime(*data.priming(self.network.needs, device))
        self.is_built = True

    def configure_optimizers(self) -> Any:
        options: dict[str, Any] = {"lr": self.learning_rate, "weight_decay": self.weight_decay}
        # Lightning cannot clip the gradients of an optimiser that unscales them itself, and fused SGD's momentum is
        # left unset if fp16 skips the first step.
        unsafe = self.trainer.gradient_clip_val or (self.optimizer, self.trainer.precision) == ("sgd", "16-mixed")
        options["fused"] = not unsafe
        optimizer = (
            torch.optim.SGD(self.parameters(), momentum=0.9, **options)
            if self.optimizer == "sgd"
            else torch.optim.AdamW(self.parameters(), **options)
        )
        if self.schedule == "constant":
            return optimizer
        steps = self.trainer.estimated_stepping_batches
        if not 0 <= steps < math.inf:
            raise UserError("One cycle needs an end. Set --trainer.max_epochs, or --model.schedule constant.")

        def one_cycle(step: int) -> float:
            progress = min((step + 0.5) / steps, 1)
            return min(progress / _WARM_UP_SHARE, (1 + math.cos(math.pi * progress)) / 2)

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, one_cycle)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["built_for"] = self._built_for()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if checkpoint["built_for"] != self._built_for():
            raise UserError(
                "The data or the network has changed since this run's checkpoint. Undo the change, or start a new "
                "run (with --init, to begin from a finished model)."
            )

    def _built_for(self) -> str:
        fitted = self.data.preprocessing
        return fingerprint(self.network.settings, self.data.shapes, fitted.vocabulary, fitted.answers)

    def on_train_epoch_start(self) -> None:
        # Checkpoints hold no random state, so dropout is seeded afresh for a resumed run to match.
        torch.manual_seed(hash((run_seed(), self.current_epoch, self.global_rank)))
        self._losses = []

    def training_step(self, batch: Batch, _: int) -> Tensor:
        loss = self.network.loss(batch)
        self._losses.append(loss.detach())
        return loss

    def validation_step(self, batch: Batch, _: int) -> None:
        self._note(batch, self.network(batch))

    def on_validation_epoch_end(self) -> None:
        metrics = accuracies(self.data, "val", self._gathered())
        if self._losses:
            metrics["train/loss"] = self.trainer.strategy.reduce(torch.stack(self._losses).mean()).item()
        self.epoch_metrics = metrics

    def predict_step(self, batch: Batch, _: int) -> None:
        self._note(batch, self.network.infer(batch, self.device))

    def predict_held_out(self, trainer: Trainer, data: VQAData) -> Predictions:
        trainer.predict(self, datamodule=data, return_predictions=False)  # Lightning would visit every answer.
        return self._gathered()

    def _note(self, batch: Batch, ranking: Ranking) -> None:
        self._predictions |= self.data.batcher.predictions(batch, ranking, self.temperature)

    def _gathered(self) -> Predictions:
        """Every rank's predictions since the last call, on every rank. One made without its image is no answer."""
        own, self._predictions = self._predictions, {}
        ranks = [own] * self.trainer.world_size
        if len(ranks) > 1:
            torch.distributed.all_gather_object(ranks, own)
        readable = self.data.readable
        return {row: found if readable[row] else NO_ANSWER for rank in ranks for row, found in rank.items()}
