"""Checks the syntax and types of the generated C for one platform, with the flags of setup.py."""

import argparse
import subprocess
import sys
from pathlib import Path

from setup import choose_flags, find_extensions
from setuptools import Distribution

build = Distribution().get_command_obj("build")
build.ensure_finalized()
GENERATED_DIRECTORY = Path(build.build_temp)
# zig cannot do -fsyntax-only, as it expects a file. Unoptimized LLVM code is the cheapest one.
FRONT_END_ONLY = ["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"]
FRONT_END_ONLY += ["-Wno-unused-command-line-argument"]  # zig adds -c.

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--target", required=True, help="zig's name for the platform")
parser.add_argument("--platform", required=True, help="sysconfig's name for it")
parser.add_argument("--python", required=True, type=Path, help="a Python installed for it")
parser.add_argument("--site", required=True, type=Path, help="a directory with its NumPy")
parser.add_argument("--output", required=True, type=Path, help="a file that may be overwritten")
arguments = parser.parse_args()

(python_header,) = arguments.python.glob("include/**/Python.h")
target_headers = [python_header.parent, arguments.site / "numpy/_core/include"]
extensions = find_extensions(arguments.platform)
for extension in extensions:
    compiler_flags, _ = choose_flags(extension, arguments.platform, msvc=False)
    command = [sys.executable, "-m", "ziglang", "cc", "-target", arguments.target]
    command += [*FRONT_END_ONLY, "-o", arguments.output]
    command += [f"-I{path}" for path in [*target_headers, *extension.include_dirs]]
    command += [f"-D{name}={value}" for name, value in extension.define_macros]
    c_file = (GENERATED_DIRECTORY / extension.sources[0]).with_suffix(".c")
    subprocess.run([*command, *compiler_flags, c_file], check=True)
print(f"{arguments.target}: {len(extensions)} modules compile")
