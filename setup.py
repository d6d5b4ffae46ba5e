"""Builds the compiled modules. Everything else is declared in pyproject.toml."""

import copy
import hashlib
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

import Cython
import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCE_DIRECTORY = Path("src")
KERNEL_DIRECTORY = SOURCE_DIRECTORY / "fitline" / "_kernel"
HEADER_SUFFIXES = ".h", ".pxd", ".pxi"
CHECKED = os.environ.get("FITLINE_CHECKED") == "1"  # Cython's bounds checks, and debug symbols
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "cpow": True,
    "auto_pickle": False,
    "freethreading_compatible": True,
}


class Flags(NamedTuple):
    gcc: list[str]  # Clang takes these too.
    msvc: list[str]


# These flags follow the user's CFLAGS, and so override them: the compensated sums need every
# operation rounded exactly as written. vector.h rejects unsafe settings that remain. The linker
# needs them too: with fast-math it adds start-up code that flushes subnormals in the whole process.
STRICT_FLAGS = ["-O3", "-fno-fast-math", "-fno-unsafe-math-optimizations", "-ffp-contract=off"]
COMMON_FLAGS = Flags(
    gcc=[*STRICT_FLAGS, "-fno-math-errno", "-fno-strict-aliasing", *([] if CHECKED else ["-g0"])],
    msvc=["/O2", "/fp:precise"],
)
WIDE_VARIANTS = {
    "avx2": Flags(gcc=["-mavx2", "-mfma"], msvc=["/arch:AVX2"]),
    "avx512": Flags(
        gcc=["-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mfma"], msvc=["/arch:AVX512"]
    ),
}
# GCC 12 fuses adjacent scalar products and sums despite -ffp-contract=off.
VARIANTS = {"baseline": Flags(gcc=["-fno-tree-slp-vectorize"], msvc=[]), **WIDE_VARIANTS}
# In the kernel, `cdef inline` must inline: constant flags specialize the loops, and sums stay in
# registers. Cython's own definition of this macro is only a hint.
FORCE_INLINE = Flags(
    gcc=["-DCYTHON_INLINE=inline __attribute__((always_inline))"],
    msvc=["/DCYTHON_INLINE=__forceinline"],
)

# Compilers read these from the environment, so they change a build without showing in its commands.
COMPILER_VARIABLES = [
    "CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "ARCHFLAGS", "MACOSX_DEPLOYMENT_TARGET", "SDKROOT",
    "CL", "_CL_", "LINK", "_LINK_", "INCLUDE", "LIB",
]  # fmt: skip


def find_extensions(platform):
    """Return an extension for each .pyx file that the platform can use, the slowest ones first."""
    has_x86 = platform.endswith(("x86_64", "amd64", "universal2"))
    extensions = []
    for path in sorted(
        SOURCE_DIRECTORY.rglob("*.pyx"), key=lambda path: (path.stem not in VARIANTS, path)
    ):
        if path.stem in WIDE_VARIANTS and not has_x86:
            continue
        macros = [("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")]
        if has_x86:
            macros.append(("FITLINE_WIDE_VARIANTS", "1"))
        if path.stem in WIDE_VARIANTS:
            macros.append((f"FITLINE_{path.stem.upper()}", "1"))
        extensions.append(
            Extension(
                name=".".join(path.relative_to(SOURCE_DIRECTORY).with_suffix("").parts),
                sources=[path.as_posix()],
                include_dirs=[KERNEL_DIRECTORY.as_posix(), numpy.get_include()],
                define_macros=macros,
            )
        )
    return extensions


def choose_flags(extension, platform, *, msvc):
    """Return the arguments that an extension adds for the compiler, and those for the linker."""
    name = extension.name.rpartition(".")[2]
    flag_sets = [COMMON_FLAGS, FORCE_INLINE, VARIANTS[name]] if name in VARIANTS else [COMMON_FLAGS]
    if msvc:
        return [flag for flags in flag_sets for flag in flags.msvc], []
    # A universal2 Python compiles each module for x86-64 and arm64, unless it is given -arch.
    intel_only = name in WIDE_VARIANTS and platform.endswith("universal2")
    architecture = ["-arch", "x86_64"] if intel_only else []
    compiler_flags = [flag for flags in flag_sets for flag in flags.gcc]
    return [*compiler_flags, *architecture], [*STRICT_FLAGS, *architecture]


def generate_c(pyx, c_file):
    """Translate a module to C, in a process of its own so that modules can go in parallel."""
    c_file.parent.mkdir(parents=True, exist_ok=True)
    directives = ",".join(f"{name}={value}" for name, value in DIRECTIVES.items())
    command = [
        sys.executable,
        "-m",
        "cython",
        "-I",
        SOURCE_DIRECTORY,
        "-X",
        directives,
        pyx,
        "-o",
        c_file,
    ]
    subprocess.run(command, check=True)


class BuildExtensions(build_ext):
    """Builds each module unless it was last built from the same inputs.

    setuptools alone compares modification times. That misses a change of flags, and it rebuilds
    everything on each `pip install`, which unpacks NumPy's headers anew.
    """

    def build_extension(self, extension):
        (pyx,) = map(Path, extension.sources)
        c_file = Path(self.build_temp, pyx).with_suffix(".c")
        module = Path(self.get_ext_fullpath(extension.name))
        stamp = c_file.with_suffix(".stamp")
        input_digest = self.hash_inputs(pyx)
        built_before = module.exists() and stamp.exists() and not self.force
        if built_before and stamp.read_text() == compute_digest(input_digest, files=[module]):
            return

        module.unlink(missing_ok=True)
        generate_c(pyx, c_file)
        translated = copy.copy(extension)
        translated.sources = [c_file.as_posix()]
        translated.extra_compile_args, translated.extra_link_args = choose_flags(
            extension, sysconfig.get_platform(), msvc=self.compiler.compiler_type == "msvc"
        )
        super().build_extension(translated)
        stamp.write_text(compute_digest(input_digest, files=[module]))

    def hash_inputs(self, pyx):
        """Hash what a module is built from. Any module may use any header or included file."""
        headers = sorted(p for p in SOURCE_DIRECTORY.rglob("*") if p.suffix in HEADER_SUFFIXES)
        settings = [
            (sys.version, sysconfig.get_platform(), Cython.__version__, numpy.__version__),
            [getattr(self.compiler, name) for name in self.compiler.executables],
            (self.define, self.undef, self.include_dirs, self.libraries, self.library_dirs),
            (self.rpath, self.link_objects, self.debug, CHECKED),
            [os.environ.get(name) for name in COMPILER_VARIABLES],
        ]
        return compute_digest(settings, files=[Path("setup.py"), pyx, *headers])


def compute_digest(settings, *, files):
    contents = [(path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in files]
    return hashlib.sha256(repr((settings, contents)).encode()).hexdigest()


if __name__ == "__main__":
    setup(
        ext_modules=find_extensions(sysconfig.get_platform()),
        cmdclass={"build_ext": BuildExtensions},
        # The variants take most of the time, so they all start at once, even on two cores.
        options={"build_ext": {"parallel": max(os.process_cpu_count() or 1, len(VARIANTS))}},
    )
