import os
import subprocess
import sys

import pytest

SHOW = """
import os, sys
from lightning_vqa.process import tune_process
tune_process()
print("torch" in sys.modules, os.environ["OMP_WAIT_POLICY"], os.environ.get("GOMP_SPINCOUNT"))
"""


@pytest.mark.parametrize(
    ("own", "shown"), [({}, "False PASSIVE 1000"), ({"OMP_WAIT_POLICY": "ACTIVE"}, "False ACTIVE None")]
)
def test_threads_spin_briefly_unless_the_user_has_chosen(own, shown):
    others = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    assert subprocess.check_output([sys.executable, "-c", SHOW], env=others | own, text=True).strip() == shown
