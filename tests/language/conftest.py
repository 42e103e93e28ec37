import pytest

from tests.language import miniatures


@pytest.fixture(scope="session", autouse=True)
def language_models(server, tmp_path_factory):
    miniatures.publish_all(server, tmp_path_factory.mktemp("language-models"))
