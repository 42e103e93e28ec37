"""A run, from a config to a folder with a scored model."""

import shutil
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from lightning_vqa.data.module import VQAData
from lightning_vqa.data.splits import cross_validation, with_val
from lightning_vqa.errors import UserError
from lightning_vqa.files import write_json
from lightning_vqa.inference.folder import load_model, run_of, save_model
from lightning_vqa.inference.model import VQAModel
from lightning_vqa.inference.trained import Trained
from lightning_vqa.training.answered import Answered
from lightning_vqa.training.choosing import choose_recipe, options_of_recipe
from lightning_vqa.training.config import Config, Settings
from lightning_vqa.training.cross_validation import cross_validates, play_by_folds, without_val
from lightning_vqa.training.figures import Figures, over_seeds
from lightning_vqa.training.folders import RunFolder, check_unused
from lightning_vqa.training.outputs import write_outputs
from lightning_vqa.training.process import contained
from lightning_vqa.training.provenance import footprint_of
from lightning_vqa.training.resuming import check_same_data, resumed_settings
from lightning_vqa.training.rounds import Plan, Round
from lightning_vqa.training.tracking import tracked
from lightning_vqa.training.trainers import as_list, start_ranks


@contained()
def train(config: Config) -> VQAModel:
    """Train, score and save a model. Among ranks, only the first writes, and only its model has a `run`."""
    plan = _plan(config)
    settings, data = plan.settings, _split_data(plan)
    open_folder = cache(partial(_open_folder, plan, data))
    trained = _run(plan, data, open_folder) if settings["seeds"] == 1 else _run_seeds(plan, data, open_folder)
    if not plan.ranks.is_global_zero:
        return VQAModel(trained, plan.device)
    model = VQAModel(trained, plan.device, open_folder().path)
    if settings["push_to_hub"]:
        plan.say(model.push_to_hub(settings["push_to_hub"], private=not settings["public"]))
    return model


def _plan(config: Config) -> Plan:
    """Settle the options, the network and the processes, so that a mistake is found before any long work."""
    settings, reason = _settings(config)
    if settings["seeds"] < 1 or (settings["folds"] or 2) < 2:
        raise UserError("`seeds` must be at least 1, and `folds` at least 2.")
    ranks = start_ranks(**settings.fresh().instantiate("trainer"))
    if ranks.is_global_zero:
        check_unused(settings["out"])
    network, start, inherited = settings.instantiate("model")["network"], None, None
    if settings["init"]:
        start = load_model(settings["init"], network and type(network))
        network, inherited = start.settings, footprint_of(run_of(settings["init"]), start.settings).inherited()
    plan = Plan(settings, ranks, network, start, inherited)
    if reason:
        plan.say(reason)
    return plan


def _settings(config: Config) -> tuple[Settings, str]:
    """The settings and, if no recipe was named, why one was chosen."""
    # A network's own options cannot be read until it is known, which may be only from a run's or a chosen recipe.
    if resumed := config.given("resume"):
        return resumed_settings(config, resumed), ""
    outline = [option for option in config.arguments if not option.startswith(("--model.network.", "--print_config"))]
    first = replace(config, arguments=outline).parse()
    if first["resume"]:  # Named in a config file.
        return resumed_settings(config, first["resume"]), ""
    if first["model.network"] is not None:
        return config.parse(), ""
    if first["data.source"] is None and first["data.root"] is None:
        raise UserError("Name your data, or a recipe such as `recipe=conf/mlp.yaml` to train on easy-VQA.")
    if first["init"]:
        recipe = load_model(first["init"]).recipe
        return config.under(*options_of_recipe(recipe)).parse(), "The recipe is that of the model to fine-tune."
    options, reason = choose_recipe(first.make_data())
    return config.under(*options).parse(), reason


def _split_data(plan: Plan) -> VQAData:
    """The data as the saved model trains on it. It has no val split if it is to be validated in folds."""
    data = plan.settings.make_data(plan.network)
    if plan.settings["folds"]:
        data = data.with_splits(with_val(data.corpus, _labelled(data), {}, "With folds, no split is kept for test."))
    return without_val(data) if cross_validates(plan, data) else plan.validating_on_new(data)


def _open_folder(plan: Plan, data: VQAData) -> RunFolder:
    """The run's folder. It is made once the data has been encoded, so that a mistake leaves nothing behind."""
    settings, folder = plan.settings, RunFolder(Path())
    if plan.ranks.is_global_zero:
        if settings["resume"]:
            folder = RunFolder(Path(settings["resume"]).expanduser())
        else:
            folder = RunFolder.create(settings["out"], type(plan.network).__name__)
        check_same_data(folder, data)
        folder.config.write_text(settings.dump(), encoding="utf-8")
    return plan.ranks.strategy.broadcast(folder)


def _run_seeds(plan: Plan, data: VQAData, open_folder: Callable[[], RunFolder]) -> Trained:
    """Each seed is a run in a folder of its own. The outer folder gets their means, and the best one's model."""
    first = plan.settings["seed_everything"]
    seeds = range(first, first + plan.settings["seeds"])

    def open_seeds_folder(own: Settings) -> RunFolder:
        folder = open_folder().of_seed(own["seed_everything"])
        if plan.ranks.is_global_zero:
            folder.path.mkdir(exist_ok=True)
            check_same_data(folder, data)
            folder.config.write_text(own.dump(), encoding="utf-8")
        return folder

    last = None
    for seed in seeds:
        if plan.settings["resume"] and plan.ranks.strategy.broadcast(open_folder().of_seed(seed).metrics.exists()):
            continue
        plan.say(f"\nSeed {seed}")
        own = plan.settings.fresh().changed(seed_everything=seed, seeds=1)
        last = _run(replace(plan, settings=own), data, partial(open_seeds_folder, own))
    folder = open_folder()
    if plan.ranks.is_global_zero:
        runs = [folder.of_seed(seed) for seed in seeds]
        best = max(runs, key=lambda run: run.read_metrics().get("val/accuracy", 0))
        its_own = shutil.ignore_patterns(best.config.name, best.metrics.name, "*.ckpt", "wandb*")
        shutil.copytree(best.path, folder.path, ignore=its_own, dirs_exist_ok=True)
        write_json(folder.metrics, over_seeds([run.read_metrics() for run in runs]))
    plan.ranks.strategy.barrier()
    if last and not plan.ranks.is_global_zero:  # Another machine may not have the folder.
        return last
    return load_model(folder.model, type(plan.network))


def _run(plan: Plan, data: VQAData, open_folder: Callable[[], RunFolder]) -> Trained:
    """One seed's run."""
    started, fold_count = time.monotonic(), plan.settings["folds"]
    module = plan.build(data)
    plan.say(data.describe())
    if bad := int((~module.prepared(data).readable).sum()):
        plan.say(f"  {bad:,} questions have a bad image: they are left out of training, and count as wrong elsewhere.")
    folder, prepared_at = open_folder(), time.monotonic()
    is_tracked = plan.settings["wandb"] and plan.ranks.is_global_zero
    with tracked(folder.path) if is_tracked else nullcontext() as logger:
        folds = _play_folds(plan, data, folder, fold_count) if fold_count else []
        options = _main_options(plan, folder, logger)
        if logger:
            length = {name: options[name] for name in ("max_epochs", "max_steps")}
            logger.log_recipe(module.trained.recipe | {"trainer": length})
        if "val" not in data.splits:
            final = play_by_folds(plan, module, data, folder.checkpoint, options)
        else:
            final = plan.play(module, data, folder.checkpoint, options).or_unchanged(plan)
        if not plan.ranks.is_global_zero:
            return final.trained
        trained, metrics = _write_model(folder, final, folds)
        train_seconds = sum(done.train_seconds for done in [*folds, final])
        metrics |= {
            "time/prepare_seconds": prepared_at - started,
            "time/train_seconds": train_seconds,
            "time/evaluate_seconds": time.monotonic() - prepared_at - train_seconds,
        }
        write_json(folder.metrics, metrics)
        shutil.rmtree(folder.path / "folds", ignore_errors=True)
        if logger:
            logger.log_results(trained.recipe, metrics)
    return trained


def _labelled(data: VQAData) -> np.ndarray:
    return np.flatnonzero(data.corpus.table.labelled)


def _play_folds(plan: Plan, data: VQAData, folder: RunFolder, count: int) -> list[Round]:
    """A round for each fold, with its own fitted steps. Only their answers are kept."""
    rounds: list[Round] = []
    for number, splits in enumerate(cross_validation(data.corpus, _labelled(data), count), 1):
        plan.say(f"\nFold {number} of {count}")
        fold = plan.validating_on_new(data.with_splits(splits))
        done = plan.play(plan.build(fold), fold, folder.path / "folds" / f"{number}.ckpt", plan.aside())
        done = replace(done.or_unchanged(plan), unchanged=None, first_weights=None)
        rounds.append(replace(done, trained=rounds[0].trained) if rounds else done)
    plan.say("\nThe final model")
    return rounds


def _main_options(plan: Plan, folder: RunFolder, logger: Any) -> dict[str, Any]:
    """The Trainer's options for the model that is saved. The user's loggers and callbacks write beside it."""
    options = plan.settings.instantiate("trainer")
    root = Path(options["default_root_dir"], folder.path.name) if options["default_root_dir"] else folder.path
    for leftover in root.glob("hpc_ckpt_*.ckpt") if plan.ranks.is_global_zero else ():
        leftover.unlink()  # SLURM's signal wrote it, and Lightning would load it unasked. `last.ckpt` serves instead.
    plan.ranks.strategy.barrier()
    loggers = [*as_list(options["logger"]), *as_list(logger)]
    return options | {"default_root_dir": root, "logger": loggers or options["logger"]}


def _write_model(folder: RunFolder, final: Round, folds: list[Round]) -> tuple[Trained, Figures]:
    """Write all but `metrics.json`."""
    pooled = {"test": Answered.pooled([fold.answered["test"] for fold in folds])} if folds else {}
    counts = {"folds": len(folds)} if folds else {}
    metrics = write_outputs(folder, final.answered | pooled) | counts
    # Deeper names hold the user's types and columns, which stay out of a model that may be published.
    main_metrics = {name: value for name, value in metrics.items() if name.count("/") <= 1}
    trained = replace(final.trained, metrics=main_metrics, recipe=final.trained.recipe | counts)
    final.footprint.save(folder.footprint)
    write_json(folder.path / "history.json", final.history)
    save_model(trained, folder.model, overwrite=True)  # Any that is there is this run's, from just before a crash.
    return trained, metrics | ({"best_epoch": final.best_epoch} if final.history else {})
