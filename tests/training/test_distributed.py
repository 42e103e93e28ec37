"""Real processes, over gloo."""

import socket

import pytest

from tests.support import samples
from tests.support.commands import PROJECT, finish, fit_arguments, metrics_of, predictions_of, python, run, start

FIT = PROJECT / "scripts/fit.py"


@pytest.fixture
def root(tmp_path):
    root = samples.write_tables(tmp_path / "data")
    samples.write_csv(root / "test.csv", samples.table_rows(range(40, 48))[:7])
    return root


def assert_one_process_agrees(folder):
    run("evaluate", folder, "--out", "alone")
    alone = folder.parent / "alone"
    assert len(predictions_of(folder)) == 7
    for shared, own in zip(predictions_of(folder), predictions_of(alone), strict=True):
        assert (shared["id"], shared["prediction"]) == (own["id"], own["prediction"])
        assert shared["confidence"] == pytest.approx(own["confidence"], abs=1e-4)
    assert metrics_of(alone).items() <= metrics_of(folder).items()
    assert metrics_of(folder)["test/accuracy"] == 1


@pytest.mark.parametrize(("ranks", "recipe"), [(2, "lstm"), (3, "mlp")])
def test_ranks_share_a_cold_cache_and_one_run_folder(tmp_path, root, ranks, recipe):
    options = ["--config", "conf/trainer/ddp_cpu.yaml", "--trainer.devices", ranks, "--model.learning_rate", 0.02]
    python(FIT, *fit_arguments(recipe, root, *options, "--blind_baseline", "true", epochs=10))
    (folder,) = (tmp_path / "runs").iterdir()
    assert_one_process_agrees(folder.rename(tmp_path / "run"))


def test_two_torchrun_nodes(tmp_path, root):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = ["-m", "torch.distributed.run", "--nnodes=2", "--master_addr=127.0.0.1", f"--master_port={port}"]
    options = [
        "--config",
        "conf/trainer/multi_node.yaml",
        "--trainer.accelerator",
        "cpu",
        "--model.learning_rate",
        0.05,
    ]
    arguments = fit_arguments("bilinear", root, *options, "--out", "run", epochs=8)
    for node in [start(*launch, f"--node_rank={node}", FIT, *arguments, GLOO_SOCKET_IFNAME="lo") for node in range(2)]:
        finish(node)
    assert_one_process_agrees(tmp_path / "run")


@pytest.mark.gpu
def test_every_gpu(tmp_path, root):
    python(
        FIT,
        *fit_arguments(
            "mlp", root, "--config", "conf/trainer/ddp.yaml", "--model.learning_rate", 0.02, "--out", "run", epochs=10
        ),
    )
    assert_one_process_agrees(tmp_path / "run")
