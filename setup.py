"""Packs the recipes, hparams and quickstart corpus inside `slurpfood`, not beside it."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

BUNDLED = ["corpora", "hparams", "recipes"]


class BuildWithRecipes(build_py):
    def run(self) -> None:
        super().run()
        bundle = Path(self.build_lib, "slurpfood", "bundle")
        shutil.rmtree(bundle, ignore_errors=True)
        for name in BUNDLED:
            shutil.copytree(name, bundle / name, ignore=shutil.ignore_patterns("__pycache__"))


setup(cmdclass={"build_py": BuildWithRecipes})
