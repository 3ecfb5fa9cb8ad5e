"""The command line: parse, call one public function, print."""

import argparse
import io
import os
import sys
from pathlib import Path
from typing import Any, NoReturn

import simmi
from simmi.errors import ON_COMMAND_LINE, InputError, Terminated, suggestion

_EXAMPLES = Path(__file__).with_name("examples")
_SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def _reading_options(parser: argparse.ArgumentParser, required: bool, items: bool = True) -> None:
    add = parser.add_argument_group("reading data").add_argument
    add("--group", required=required, metavar="COL", help="the column of group labels")
    add("--reference", metavar="LABEL", help="the reference group (default: the first in sorted order)")
    if items:
        add(
            "--items",
            **_SEVERAL,
            metavar="NAME",
            help="the item columns (default: all binary ones, or for linear all numeric ones)",
        )
        add("--model", metavar="2pl|1pl|linear", help="default: 2pl")
        add("--link", metavar="logit|probit", help="default: logit")
    add("--missing", **_SEVERAL, metavar="CODE", help="codes for a missing value, such as -99")
    add("--names", **_SEVERAL, metavar="NAME", help="the column names of a file with no header, such as: y1-y9 group")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="simmi", description=simmi.__doc__)
    parser.add_argument("--version", action="version", version=f"simmi {simmi.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, purpose: str, *shared: str) -> argparse.ArgumentParser:
        # An option that is not given is left out, so the Python function's default applies.
        own = commands.add_parser(name, help=purpose, description=purpose, argument_default=argparse.SUPPRESS)
        options: dict[str, dict[str, Any]] = {
            "json": {"action": "store_true", "help": "print only JSON, unrounded"},
            "plot": {"metavar": "FILE", "help": "write a figure (.png, .pdf or .svg)"},
            "jobs": {"type": int, "metavar": "N", "help": "worker processes (default: all cores)"},
            "level": {"type": float, "help": "default: 0.05"},
            "cell": {"type": int, "metavar": "C", "help": "which cell of the grid, from 1"},
            "method": {
                "metavar": "NAME",
                "help": (
                    "stepwise (default), raykov-bh, raykov-by, anchored, wald2, robust, mantel-haenszel "
                    "or logistic; options follow a +, as in wald2+holm"
                ),
            },
        }
        for option in shared:
            own.add_argument(f"--{option}", **options[option])
        return own

    add = command("run", "run a Monte Carlo study, or resume it", "jobs").add_argument
    add("source", metavar="SCENARIO.toml")
    add("--out", metavar="DIR", help="the results folder (default: results/SCENARIO)")
    add("--replications", type=int, metavar="R", help="for each cell, in place of the scenario's")
    add("--shard", metavar="I/N", help="do the I-th of N parts")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add("--dry-run", action="store_true", help="list the cells, with a measured estimate of time and disk")
    add("--quiet", action="store_true", help="show no progress")

    add = command("report", "make tables, figures and report.html from stored runs").add_argument
    add("source", nargs="+", metavar="DIR", help="one folder, or those of a study's shards")
    add("--out", metavar="DIR", help="where to write (default: the first folder)")

    add = command("example", "print a commented scenario").add_argument
    add("source", nargs="?", default="paper", metavar="NAME", help=f"{', '.join(_examples())} (default: paper)")

    add = command("generate", "write exactly the data set that a study saw", "cell").add_argument
    add("source", metavar="SCENARIO.toml")
    add("--replication", type=int, metavar="R", help="default: 1")
    add("--out", required=True, metavar="FILE", help=".csv, .tsv or .parquet")

    own = command("analyze", "test one data set for DIF", "method", "level", "json")
    own.add_argument("source", metavar="FILE", help="CSV, TSV, Excel, SPSS, Stata or Parquet")
    own.add_argument(
        "--factor", action="append", metavar="NAME=A,B,...", help="a factor's items; give it once for each"
    )
    own.add_argument("--anchors", **_SEVERAL, metavar="NAME", help="items known to be clean, for the anchored method")
    own.add_argument("--report", metavar="FILE.html", help="write the full report")
    _reading_options(own, required=True)

    own = command("samplesize", "find the people needed in each group", "method", "cell", "jobs", "json", "plot")
    own.add_argument("source", nargs="?", default=None, metavar="SCENARIO.toml")
    own.add_argument("--power", type=float, metavar="P", help="default: 0.8")
    own.add_argument(
        "--measure", metavar="parameter|any|all", help="power for each biased parameter (default), any or all"
    )
    own.add_argument("--n", **_SEVERAL, type=int, help="find the smallest DIF that this many people can detect")
    own.add_argument("--large-sample", action="store_true", help="the instant answer from theory, without simulating")
    own.add_argument("--pilot", metavar="FILE", help="take the items and groups from a fit to this file")
    own.add_argument("--dif", type=float, metavar="SIZE", help="the threshold or intercept difference to plant")
    _reading_options(own, required=False)

    own = command("prediction", "test predictive against measurement invariance", "level", "json", "plot")
    own.add_argument("source", metavar="FILE")
    own.add_argument("--criterion", required=True, metavar="COL")
    own.add_argument("--predictors", **_SEVERAL, metavar="NAME", help="default: all other numeric columns")
    _reading_options(own, required=True, items=False)

    own = command("selection", "show what bias does to who is selected", "json", "plot")
    own.add_argument("source", metavar="MODEL.toml|FILE")
    own.add_argument("--ratio", **_SEVERAL, type=float, metavar="R", help="shares selected overall, between 0 and 1")
    own.add_argument(
        "--cut-score", **_SEVERAL, type=float, metavar="S", help="select everyone at or above these scores"
    )
    own.add_argument(
        "--group-weights", **_SEVERAL, type=float, metavar="W", help="default for a data file: the groups' sizes"
    )
    own.add_argument("--item-weights", **_SEVERAL, type=float, metavar="W", help="default: all 1")
    _reading_options(own, required=False)
    return parser


def _examples() -> list[str]:
    return sorted(path.stem for path in _EXAMPLES.glob("*.toml"))


def _execute(command: str, source: Any, json: bool = False, **options: Any) -> int:
    if command == "example":
        if (name := source.lower()) not in _examples():
            raise InputError(f"there is no example '{source}'. {suggestion(source, _examples())}")
        print((_EXAMPLES / f"{name}.toml").read_text(encoding="utf-8"), end="")
    elif command == "generate":
        print(f"Wrote {len(simmi.generate(source, **options)):,} people to {options['out']}")
    elif command == "report":
        study = simmi.open_study(*source)
        print(f"{study}\n\nWrote {study.report(**options)}, with figures/ and tables/ beside it.")
    else:
        names = {"samplesize": "sample_size", "prediction": "prediction_bias", "selection": "selection_accuracy"}
        result = getattr(simmi, names.get(command, command))(source, **options)
        print(result.to_json() if json else result)
        if hasattr(result, "folders"):
            print(f"\nThe summary and figures are in {result.folders[0]}. For more: simmi report {result.folders[0]}")
        if failure := getattr(result, "failure", None):
            return _fail(f"no verdict: {failure}", 1)
    return 0


def _fail(message: str, status: int) -> int:
    print(f"simmi: {' '.join(message.splitlines())}", file=sys.stderr)
    return status


def main(arguments: list[str] | None = None) -> int:
    """Exit status: 0 done, 1 no verdict or a system error, 2 bad input, 130 or 143 stopped."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    parser, resume = _parser(), ""
    earlier = ON_COMMAND_LINE.set(True)
    try:
        options = vars(parser.parse_args(arguments))
        if options["command"] is None:
            parser.print_help()
            return 0
        resume = " Finished work is kept, and the same command resumes." * (options["command"] == "run")
        status = _execute(**options)
        sys.stdout.flush()
        return status
    except InputError as error:
        return _fail(str(error), 2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return _fail(f"{error.filename + ': ' if error.filename else ''}{error.strerror or error}.{resume}", 1)
    except KeyboardInterrupt as stop:
        return _fail(f"stopped.{resume}", 143 if isinstance(stop, Terminated) else 130)
    finally:
        ON_COMMAND_LINE.reset(earlier)
