"""The cache of compiled kernels, with a tiny kernel in processes of its own."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT

# `double` says whether it had to be compiled. Each case puts its own lines before the call.
PROGRAM = """
import errno, os, sys
from simmi.kernels.jit import kernel

@kernel
def double(x):
    return 2 * x

exec(sys.argv[2])
print(double(eval(sys.argv[1])), "compiled" if double.stats.cache_misses else "cached")
"""

# Permissions do not stop a superuser, so this refuses writes as a read-only file system would.
READ_ONLY = """
def refuse_writes(event, arguments):
    if event == "os.mkdir" or event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        raise OSError(errno.EROFS, "Read-only file system")
sys.addaudithook(refuse_writes)
"""

FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"


class Installation:
    """A copy of the package, with cache folders of its own."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(ROOT / "simmi", folder / "simmi", ignore=shutil.ignore_patterns("__pycache__"))
        (folder / "program.py").write_text(PROGRAM)

    def python(self, *arguments, **variables):
        caches = {"NUMBA_CACHE_DIR": str(self.folder / "shared"), "XDG_CACHE_HOME": str(self.folder / "user")}
        environment = os.environ | caches | variables
        command = [sys.executable, "-B", *arguments]
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    def double(self, argument="21", before="", **variables):
        return self.python("program.py", argument, before, **variables).stdout.strip()

    def cache_files(self):
        return set(self.folder.rglob("*.nb[ci]*")) | set(self.folder.rglob(".*.tmp"))


@pytest.fixture
def installation(tmp_path):
    return Installation(tmp_path)


def test_each_processor_has_a_folder_of_its_own(installation):
    assert installation.double() == "42 compiled"
    native_files = installation.cache_files()
    assert installation.double(NUMBA_CPU_NAME="generic") == "42 compiled"
    generic_files = installation.cache_files() - native_files
    assert generic_files
    assert {path.parent for path in native_files}.isdisjoint(path.parent for path in generic_files)


def test_processes_that_compile_different_types_at_once_do_not_mix_them_up(installation):
    """Two that start from an empty cache write the same files as each would alone, in either order."""
    shared = installation.folder / "shared"
    installation.double("21")
    first = shared.rename(installation.folder / "first")
    installation.double("0.25")
    # The first process's code lands last, but the second's index, if there is one.
    shutil.copytree(first, shared, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.nbi"))
    assert installation.double("double(21) + 0.25") == "84.5 cached"


def test_a_damaged_file_is_compiled_again_and_replaced(installation):
    installation.double("double(double(1) * 1j).imag")  # three types, so three files
    files = sorted(installation.cache_files())
    emptied, truncated, altered = files[:3]
    emptied.write_bytes(b"")
    truncated.write_bytes(truncated.read_bytes()[:1000])
    content = altered.read_bytes()
    altered.write_bytes(content[:1000] + bytes(500) + content[1500:])
    damaged = {path: path.read_bytes() for path in files}
    assert installation.double("double(double(1) * 1j).imag") == "8.0 compiled"
    assert all(path.read_bytes() != damaged[path] for path in files)


def test_a_full_disk_is_not_fatal(installation):
    pytest.importorskip("resource")
    assert installation.double(before=FULL_DISK) == "42 compiled"
    assert not installation.cache_files()


def test_a_read_only_cache_is_used_even_if_it_was_built_elsewhere(installation):
    installation.double(NUMBA_CACHE_DIR="")  # into the package
    installation.folder = installation.folder.rename(f"{installation.folder}-moved")
    run_read_only = f"import errno, os, runpy, sys\n{READ_ONLY}\nrunpy.run_path('program.py', run_name='__main__')"
    assert installation.python("-c", run_read_only, "21", "").stdout == "42 cached\n"


def test_editing_a_callee_leaves_no_stale_code(installation):
    call = (
        "import numpy as np; from simmi.kernels.classical.testing import wald_tests; "
        "print(wald_tests(np.array([3.0]), np.eye(1), np.array([0]), np.array([0, 1]))[0][0])"
    )
    first = installation.python("-c", call)
    cached = installation.python("-c", call)
    assert float(first.stdout) == float(cached.stdout) == 9
    assert "Compiling" in first.stderr and "Compiling" not in cached.stderr
    callee = installation.folder / "simmi/kernels/vectors/matrices.py"
    source = callee.read_text()
    line = "return total(form)"
    assert line in source
    callee.write_text(source.replace(line, line + " * 2"))
    assert float(installation.python("-c", call).stdout) == 18
