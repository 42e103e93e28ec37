import pytest

from tests.support import samples


@pytest.fixture(autouse=True)
def small_networks(monkeypatch):
    monkeypatch.setattr("lightning_vqa.analysis.audit.probes.HIDDEN", 64)


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """The option that finds the photos of `benchmark`."""
    samples.write_images(folder := tmp_path_factory.mktemp("photos"), range(120))
    return {"data.source.image_folder": folder}
