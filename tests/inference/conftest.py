import pytest

import lightning_vqa
from tests.support.commands import QUICK


@pytest.fixture(scope="session")
def open_run(server, tables, tmp_path_factory):
    """An open-ended model that knows the four colours."""
    folder, options = tmp_path_factory.mktemp("open") / "run", QUICK | {"trainer.max_epochs": 6}
    lightning_vqa.train(tables, recipe="lstm", options=options | {"model.network.hidden": 32, "out": str(folder)})
    return folder
