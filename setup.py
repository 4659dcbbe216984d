"""Compile the kernels. Everything else about the package is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("lemmalog/dataflow/kernels")
DIRECTIVES = {"language_level": 3, "boundscheck": False, "wraparound": False, "auto_pickle": False}

extensions = [
    Extension(".".join(source.with_suffix("").parts), [str(source)], extra_compile_args=["-O3", "-g0"])
    for source in sorted(KERNELS.glob("[a-z]*.py"))
]
setup(
    ext_modules=cythonize(extensions, build_dir="build/cython", compiler_directives=DIRECTIVES),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
