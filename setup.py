"""Builds the compiled core. CROWDBAYES_BOUNDSCHECK=1 builds it with every array access checked."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

checked = os.environ.get("CROWDBAYES_BOUNDSCHECK") == "1"

# Without -ffp-contract=off the AVX2 and AVX-512 clones would round differently from the plain code.
flags = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]

core = Extension(
    "crowdbayes._core",
    ["src/_core.pyx"],
    include_dirs=["src"],
    depends=sorted(path.as_posix() for path in Path("src/core").glob("*.h")),
    define_macros=[("Py_LIMITED_API", "0x030B0000"), ("CB_CHECKED", str(int(checked)))],
    extra_compile_args=["/O2", "/std:c11"] if sys.platform == "win32" else flags,
    py_limited_api=True,
)

setup(
    ext_modules=cythonize(
        [core],
        build_dir=f"build/{'checked' if checked else 'fast'}",
        compiler_directives={
            "language_level": 3,
            "boundscheck": checked,
            "initializedcheck": checked,
            "wraparound": False,
            "cdivision": True,
        },
    ),
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"force": True}},
)
