import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.hub_server import Server

# Before any library reads them: the tests reach no network, and none of the user's caches or logins.
SERVER, HOME = Server(), Path(tempfile.mkdtemp())
for name in [name for name in os.environ if name.startswith(("HF_", "WANDB_"))]:
    del os.environ[name]
os.environ.update(
    HF_ENDPOINT=SERVER.url,
    HF_HOME=str(HOME / "hub"),
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_XET="1",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    NETRC=str(HOME / "netrc"),
    TORCH_HOME=str(HOME / "torch"),
    WANDB_ERROR_REPORTING="false",
    LIGHTNING_VQA_CACHE=str(HOME / "cache"),
)

from hypothesis import settings  # noqa: E402

from tests.support import commands, samples, tiny_models  # noqa: E402

settings.register_profile("quick", max_examples=50, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    import torch

    for item in items:
        if item.get_closest_marker("gpu") and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="no CUDA device"))


@pytest.fixture(scope="session", autouse=True)
def server():
    tiny_models.publish_all(SERVER, HOME / "models")
    yield SERVER
    shutil.rmtree(HOME, ignore_errors=True)


@pytest.fixture(autouse=True)
def fresh_folder_and_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LIGHTNING_VQA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PL_GLOBAL_SEED", "0")


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    return samples.write_tables(tmp_path_factory.mktemp("tables"))


@pytest.fixture(scope="session")
def mlp_run(server, tables, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlp")
    vectors = samples.write_vectors(folder / "private-vectors.bin")
    commands.fit(
        "mlp", tables, folder / "run", "--data.text_encoder", vectors, "--model.learning_rate", 0.02, epochs=15
    )
    vectors.unlink()
    return folder / "run"


@pytest.fixture(scope="session")
def grounded_run(server, tables, tmp_path_factory):
    folder, encoder = tmp_path_factory.mktemp("grounded"), tiny_models.SIGLIP
    commands.fit("best", tables, folder, "--data.image_encoder", f"{encoder},grid=4", "--data.text_encoder", encoder)
    return folder


@pytest.fixture
def encoded_images(monkeypatch):
    """Grows by one entry for each image that goes through a backbone."""
    from lightning_vqa.encoders.images import ImageEncoder

    seen, encode = [], ImageEncoder.encode
    monkeypatch.setattr(ImageEncoder, "encode", lambda self, images: seen.extend(images) or encode(self, images))
    return seen


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page()
        page.route(lambda url: not url.startswith(("http://127.0.0.1:", "file:")), lambda route: route.abort())
        yield page
        browser.close()
