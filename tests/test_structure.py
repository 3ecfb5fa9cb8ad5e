"""The shape of the package."""

import ast
import subprocess
import sys

from support import ROOT

LAYERS = [
    "cli",
    "api",
    "report",
    "planning",
    "analysis",
    "prediction",
    "simulation",
    "methods",
    "models",
    "data",
    "kernels",
    "collector",
    "files",
    "errors",
]


def modules_imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_run_one_way():
    package = ROOT / "simmi"
    for path in package.rglob("*.py"):
        layer = path.relative_to(package).parts[0].removesuffix(".py")
        if layer in ("__init__", "__main__"):
            continue
        allowed = LAYERS[LAYERS.index(layer) :]
        for module in modules_imported_by(path):
            if module.startswith("simmi."):
                assert module.split(".")[1] in allowed, f"{path} imports {module}"


def test_help_loads_no_heavy_library():
    code = "import sys, simmi.cli; simmi.cli.main([]); print(sorted({'numpy', 'pandas', 'numba'} & set(sys.modules)))"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.endswith("[]\n")
