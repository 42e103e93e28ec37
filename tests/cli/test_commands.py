import json
import pkgutil
import re
import shlex
import sys
import zipfile

import pytest

from lightning_vqa import cli
from lightning_vqa.cli.arguments import split_arguments
from lightning_vqa.tables.opening import open_sheet
from tests.support import samples
from tests.support.commands import PROJECT, fit, fit_arguments, metrics_of, python, run
from tests.support.tiny_models import BACKBONE


def test_help_imports_no_heavy_library():
    script = "import sys; from lightning_vqa.cli import main; main(['--help']); assert 'torch' not in sys.modules"
    assert "audit" in python("-c", script)


@pytest.mark.parametrize("command", ["compare", "report"])
def test_commands_that_only_read_a_run_do_not_wait_for_torch(command, mlp_run):
    script = f"import sys; from lightning_vqa.cli import main; main([{command!r}, {str(mlp_run)!r}])"
    assert python("-c", f"{script}; print('torch' in sys.modules)").endswith("False\n")


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_every_command_has_help_and_a_script(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        run(command, "--help")
    assert f"lightning-vqa {command}" in capsys.readouterr().out
    assert f'run("{command}")' in (PROJECT / f"scripts/{command}.py").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--config", "conf/nothing.yaml"], r"no config file conf/nothing\.yaml"),
        (["--data.root", "nowhere"], "no file or folder nowhere"),
        (["--data.text_encoder", "gone.bin"], r"no word-vector file gone\.bin"),
        (["--data.image_encoder", "resnet50"], "Names look like"),
        (["--model.network.inputs", "B"], "inputs"),
        (["--data.rot", "x"], "rot"),
        (["--trainer.accelerator", "abacus"], "abacus"),
        (["--resume", "nowhere"], "no run to resume"),
        (["--config", "conf/data/easy_vqa.yaml"], r"is not easy-VQA"),
    ],
)
def test_a_mistake_is_one_message_and_leaves_no_folder(tables, tmp_path, options, message):
    with pytest.raises(SystemExit, match=f"(?s)^error: .*{message}") as failure:
        run("fit", *fit_arguments("mlp", tables, *options))
    assert len(str(failure.value)) < 1500
    assert not (tmp_path / "runs").exists()


def test_predict_answers_one_question(mlp_run, tables, capsys):
    run(
        "predict",
        mlp_run,
        "--image",
        tables / "images/2.png",
        "--question",
        "Color: what?",
        "--choices",
        "007",
        "blue",
        "null",
    )
    assert sorted(answers := [found["answer"] for found in json.loads(capsys.readouterr().out)]) == [
        "007",
        "blue",
        "null",
    ]
    assert answers[0] == "blue"


@pytest.mark.parametrize("out", ["out.csv", "out.xlsx", "out.jsonl"])
def test_predict_keeps_a_tables_rows_and_columns(mlp_run, tables, tmp_path, out):
    photos = [5, 2, 7, 2, 0, 5]
    rows = [
        {"note": "=1+1", "img": f"images/{p}.png", "question": "What color?", "choices": "|".join(samples.COLOURS)}
        for p in photos
    ]
    arguments = [
        "predict",
        mlp_run,
        "--table",
        samples.write_csv(tmp_path / "t.csv", rows),
        "--columns.image",
        "img",
        "--out",
        out,
    ]
    with pytest.raises(SystemExit, match=r"(?s)4 images cannot be used.*0\.png.*7\.png"):
        run(*arguments)
    run(*arguments, "--image_folder", tables)
    written = [record for _, record in open_sheet(tmp_path / out, "question").read([])]
    assert [{name: record[name] for name in rows[0]} for record in written] == rows
    assert [record["prediction"] for record in written] == [samples.colour(photo) for photo in photos]
    with pytest.raises(SystemExit, match="exists"):
        run(*arguments)


def test_predict_can_leave_bad_images_unanswered(mlp_run, tmp_path):
    samples.write_images(tmp_path, range(2))
    (tmp_path / "images/0.png").write_bytes(b"")
    run(
        "predict",
        mlp_run,
        "--table",
        samples.write_csv(tmp_path / "t.csv", samples.table_rows(range(2))),
        "--skip_bad_images",
    )
    written = open_sheet(tmp_path / "t-predictions.csv", "question").read([])
    assert [record["prediction"] for _, record in written] == ["", "", "green", "green"]


def test_evaluate_gives_the_logged_figures_from_an_empty_cache(mlp_run, tmp_path, encoded_images):
    run("evaluate", mlp_run / "model", "--out", "again")
    assert {"test/accuracy", "val/macro_f1"} < set(metrics_of(tmp_path / "again"))
    assert metrics_of(tmp_path / "again").items() <= metrics_of(mlp_run).items()
    assert len(encoded_images) == 16


def test_evaluate_takes_a_new_table_whole_and_its_own_table_by_split(tmp_path):
    samples.write_images(tmp_path, range(50))
    own, new = (
        samples.write_csv(tmp_path / name, samples.table_rows(p))
        for name, p in {"a.csv": range(48), "b.csv": [49]}.items()
    )
    trained = fit("lstm", own, tmp_path / "run")
    for table in (own, new):
        run("evaluate", "run", "--config=conf/data/table.yaml", "--data.root", table, "--out", table.stem)
    assert metrics_of(tmp_path / "a")["test/questions"] == trained["test/questions"]
    assert metrics_of(tmp_path / "b")["all/questions"] == 2


def test_reproduce_marks_departures_and_skips_finished_runs(tmp_path, capsys, monkeypatch):
    roots = [
        f"--root=visual7w={samples.write_visual7w(tmp_path / 'v7w')}",
        f"--root=vqa_v1={samples.write_vqa(tmp_path / 'vqa')}",
    ]
    vectors = samples.write_vectors(tmp_path / "v.bin")
    substitutes = [f"--substitute=torchvision/resnet101={BACKBONE}", f"--substitute=google-news={vectors}"]
    arguments = ["reproduce", "jabri-4", "jabri-7", *roots, *substitutes, "--trainer.max_epochs=1", "--wandb=false"]
    run(*arguments)
    capsys.readouterr()
    monkeypatch.delattr("lightning_vqa.training.run._plan")
    run(*arguments)
    output = capsys.readouterr().out
    assert re.search(
        r"transfer .*\d \(53\.8\) *\| test \(test\) *\| sample; substitute tiny; substitute v\.bin", output
    )
    assert "not measured" not in output
    assert "Bus bench." in output


def test_reproduce_plans_every_table_without_running(tmp_path, capsys):
    run("reproduce", *(f"jabri-{table}" for table in range(1, 8)), "masuda-4.2", "--dry_run")
    output = capsys.readouterr().out
    assert all(text in output for text in ("visual7w_images.zip", "train2014.zip", "google-news", "total"))
    assert "unknown" not in output
    assert not (tmp_path / "runs").exists()


def test_reproduce_gives_each_gpu_one_run_at_a_time(monkeypatch, capsys):
    started = []
    monkeypatch.setattr("subprocess.run", lambda command, env, **_: started.append(env["CUDA_VISIBLE_DEVICES"]))
    with pytest.raises(SystemExit, match="5 runs failed"):
        run("reproduce", "jabri-1", "--gpus", 2, 5)
    assert (len(started), set(started)) == (5, {"2", "5"})
    assert capsys.readouterr().out.count("not measured") == 5


def test_neighbours_are_found_by_meaning(tables, tmp_path, capsys):
    data = [
        "--config=conf/data/table.yaml",
        "--data.root",
        tables,
        "--data.text_encoder",
        samples.write_vectors(tmp_path / "v.bin"),
    ]
    run("neighbours", "crimson", *data, "--count", 1)
    assert capsys.readouterr().out.endswith("| red (1.00) |\n")


def test_the_wheel_trains_the_starter_set_from_any_folder(tmp_path):
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, PROJECT)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    quick = [f"--data.image_encoder={BACKBONE}", "--model.network.hidden=32", "--trainer.max_epochs=1", "--out=run"]
    script = "import lightning_vqa.cli as cli; assert 'site' in cli.__file__; cli.main(); cli.main(['report', 'run'])"
    output = python("-c", script, "fit", "--config", "conf/mlp.yaml", *quick, PYTHONPATH=str(tmp_path / "site"))
    assert all(text in output for text in ("test accuracy", "run/model", "conf/data/visual7w.yaml", "report.html"))
    metrics = metrics_of(tmp_path / "run")
    assert metrics["test/accuracy_low"] > metrics["test/majority_accuracy"]


def test_every_command_in_the_manual_parses(monkeypatch):
    class Parsed(BaseException):
        pass

    def stop_after(parse):
        def parse_and_stop(*arguments, **options):
            parsed = parse(*arguments, **options)
            if sys._getframe(1).f_code.co_name == "main":
                raise Parsed
            return parsed

        return parse_and_stop

    def parse_options(parser, *arguments, **options):
        _, options = split_arguments(parser, *arguments, **options)
        parser.parse_args(["--data.source=Table", *options])
        raise Parsed

    for command in ("fit", "evaluate", "audit", "neighbours"):
        monkeypatch.setattr(f"lightning_vqa.cli.{command}.split_arguments", parse_options)
    for method in (
        "argparse.ArgumentParser.parse_args",
        "jsonargparse.ArgumentParser.parse_args",
        "argparse.ArgumentParser.parse_known_args",
    ):
        monkeypatch.setattr(method, stop_after(pkgutil.resolve_name(method)))
    text = "".join(page.read_text() for page in [PROJECT / "README.md", *PROJECT.glob("docs/*.md")]).replace("\\\n", "")
    commands = re.findall(
        r"(?:^python scripts/|`python scripts/|^lightning-vqa )(\w+)(?:\.py)? ([^`\n#]+)", text, re.MULTILINE
    )
    assert len(commands) > 20
    for command, options in commands:
        if "--resume" not in options:
            with pytest.raises(Parsed):
                run(command, *shlex.split(options))
