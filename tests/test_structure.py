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
    "files",
    "errors",
]


def test_imports_run_one_way():
    for path in (ROOT / "simmi").rglob("*.py"):
        layer = path.relative_to(ROOT / "simmi").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())) if layer in LAYERS else ():
            if isinstance(node, ast.ImportFrom) and node.module.startswith("simmi."):
                assert LAYERS.index(node.module.split(".")[1]) >= LAYERS.index(layer), (path, node.module)


def test_help_loads_no_heavy_library():
    code = "import sys, simmi.cli; simmi.cli.main([]); print(sorted({'numpy', 'pandas', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.endswith("[]\n")
