import subprocess
import sys

import pytest

import slurpfood


def test_every_public_name_is_there():
    assert [getattr(slurpfood, name).__name__ for name in slurpfood.__all__] == slurpfood.__all__
    with pytest.raises(AttributeError, match="Recognizer"):
        _ = slurpfood.Recognizer


def test_importing_the_package_loads_no_library():
    check = "import sys; from slurpfood import InputError; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
