"""The real `huggingface_hub` client, against a loopback server."""

import getpass
import re
import shlex

import pytest
from huggingface_hub import ModelCard

from lightning_vqa import from_pretrained
from lightning_vqa.errors import UserError
from tests.support import samples
from tests.support.commands import fit, metrics_of, python, run
from tests.support.hub_server import TOKEN

ASKED = samples.picture(1), "What color is it?", samples.COLOURS


def test_push_is_private_and_loads_by_revision_and_offline(mlp_run, grounded_run, server, capsys):
    first = from_pretrained(mlp_run)
    first.push_to_hub("me/model", token=TOKEN)
    commit = server.repos["me/model"].sha("main")
    assert "vocabulary and answers" in capsys.readouterr().out
    with pytest.raises(UserError, match="private model"):
        from_pretrained("me/model")
    assert from_pretrained("me/model", token=TOKEN).answer(*ASKED) == first.answer(*ASKED)
    script = f"import lightning_vqa; print(lightning_vqa.from_pretrained('me/model').answer(*{ASKED!r})[0]['answer'])"
    assert python("-c", script, HF_HUB_OFFLINE="1").endswith("green\n")
    from_pretrained(grounded_run).push_to_hub("me/model", token=TOKEN)
    assert from_pretrained("me/model", token=TOKEN).settings.reads.patches
    assert from_pretrained("me/model", token=TOKEN, revision=commit).answer(*ASKED) == first.answer(*ASKED)


def test_nothing_goes_to_a_public_repo_unless_asked(mlp_run, server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    run("push", mlp_run, "me/public", "--public")
    with pytest.raises(SystemExit, match="is public"):
        run("push", mlp_run, "me/public")
    assert (server.repos["me/public"].private, len(server.repos["me/public"].commits)) == (False, 1)


def test_a_failed_upload_after_training_loses_nothing(tables, tmp_path, server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setattr(server, "refuse_commits", True)
    with pytest.raises(SystemExit, match="lightning-vqa push"):
        fit("lstm", tables, tmp_path / "run", "--push_to_hub", "me/later")
    server.refuse_commits = False
    run("push", tmp_path / "run", "me/later")
    assert from_pretrained("me/later").answer(*ASKED) == from_pretrained(tmp_path / "run").answer(*ASKED)


def test_the_card_has_results_a_snippet_that_runs_and_nothing_local(mlp_run, tables, tmp_path, server, capsys):
    from_pretrained(mlp_run).push_to_hub("me/carded", private=False, token=TOKEN)
    files = server.repos["me/carded"].files()
    card = ModelCard(files["README.md"].decode())
    results = {result.dataset_split: result.metric_value for result in card.data.eval_results}
    assert results == {split: metrics_of(mlp_run)[f"{split}/accuracy"] for split in ("val", "test")}
    assert "licence" in card.text
    for local in (str(tables.parent), f"/{getpass.getuser()}", "private-vectors"):
        assert not [name for name, content in files.items() if local.encode() in content]
    (tmp_path / "photo.jpg").write_bytes(samples.picture(2))
    exec(re.search(r"```python\n(.*?)```", card.text, re.DOTALL)[1])
    assert "[{'answer': 'blue'" in capsys.readouterr().out


def test_the_cards_command_reproduces_the_model(tables, tmp_path):
    fit("lstm", tables, tmp_path / "run", "--seed_everything", 5)
    command = re.search(r"lightning-vqa (fit .*)", (tmp_path / "run/model/README.md").read_text())[1]
    run(
        *shlex.split(command.replace("recipe.yaml", "run/model/recipe.yaml").replace("DATA", str(tables))),
        "--out=again",
        "--wandb=false",
    )
    assert (tmp_path / "again/model/model.safetensors").read_bytes() == (
        tmp_path / "run/model/model.safetensors"
    ).read_bytes()
