"""Whether this machine has what `torch.compile` needs, which torch finds out only mid-step."""

import functools
import importlib.util
import logging
import os
import shutil
import sysconfig
from pathlib import Path

logger = logging.getLogger(__name__)


@functools.cache
def can_compile(device_type: str) -> bool:
    """If not, say once what is missing."""
    if missing := _missing(device_type):
        logger.warning("Training is not compiled, and so is slower. Install %s.", missing)
    return not missing


def _missing(device_type: str) -> str | None:
    if device_type == "cuda":
        if not importlib.util.find_spec("triton"):
            return "triton"
        compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    else:
        compilers = [os.environ.get("CXX", "g++")]
    if not any(map(shutil.which, compilers)):
        return compilers[0]
    if not Path(sysconfig.get_path("include"), "Python.h").is_file():
        return "Python.h (on Debian and Ubuntu, python3-dev)"
    return None
