import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Kernels and other processes that tests start must import this checkout.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))


@pytest.fixture
def shell():
    """An IPython shell with the extension loaded and no variables."""
    from IPython.core.interactiveshell import InteractiveShell

    instance = InteractiveShell.instance(colors="nocolor")
    instance.reset()
    instance.run_line_magic("reload_ext", "mlirlab")
    return instance
