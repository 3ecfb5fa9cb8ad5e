"""The command line: parse, call one public function, print, and turn what goes wrong into one line."""

import io
import os
import sys
from contextlib import nullcontext

from simmi import collector
from simmi.cli import interrupts

_FAILED = 1
_BAD_INPUT = 2
_RESUMING = " Finished work is kept, and the same command resumes."


def main(arguments: list[str] | None = None) -> int:
    """Exit status: 0 done, 1 no verdict or a system error, 2 bad input, 130 or 143 stopped.

    Without `arguments`, simmi is the program, and so takes charge of the process's Ctrl-C and garbage collector.
    """
    is_the_program = arguments is None
    ctrl_c = interrupts.CtrlC(in_charge=is_the_program)

    # These come after the line above, so that Ctrl-C is answered from the earliest moment.
    from simmi.cli import commands
    from simmi.cli.parser import build_parser
    from simmi.errors import ON_COMMAND_LINE, InputError, Terminated

    _keep_every_character()
    advice = ""
    command = None
    earlier = ON_COMMAND_LINE.set(True)
    try:
        parser = build_parser()
        options = vars(parser.parse_args(arguments))
        command = options.pop("command")
        if command is None:
            parser.print_help()
            return 0
        if command == "run":
            advice = _RESUMING
        with collector.loading_for_good() if is_the_program else nullcontext():
            execute = commands.prepare(command)
        with ctrl_c.unwinding():
            failure = execute(**options)
            sys.stdout.flush()
        return _fail(f"no verdict: {failure}", _FAILED) if failure else 0
    except BaseException as error:
        stop = interrupts.interruption_behind(error)
        if isinstance(stop, Terminated):
            return _fail(f"stopped.{advice}", interrupts.TERMINATED)
        if stop or ctrl_c.was_pressed:
            status = _fail(f"stopped.{advice}", interrupts.INTERRUPTED)
            if ctrl_c.in_charge and command == "analyze":
                os._exit(status)  # its threads may be in compiled code, which an orderly exit would unload
            return status
        if isinstance(error, InputError):
            return _fail(str(error), _BAD_INPUT)
        if isinstance(error, BrokenPipeError):  # the reader, such as `head`, has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        if isinstance(error, OSError):
            return _fail(_in_words(error) + advice, _FAILED)
        raise
    finally:
        ON_COMMAND_LINE.reset(earlier)


def _keep_every_character() -> None:
    """A file or a pipe gets UTF-8, since the locale's encoding, as on Windows, may lack a group's or an item's name.

    A terminal keeps its own encoding, and shows a question mark for what that lacks.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        is_chosen = sys.stdout.isatty() or bool(os.environ.get("PYTHONIOENCODING"))
        sys.stdout.reconfigure(encoding=None if is_chosen else "utf-8", errors="replace")


def _in_words(error: OSError) -> str:
    reason = str(error.strerror or error).rstrip(".")
    return f"{error.filename}: {reason}." if error.filename else f"{reason}."


def _fail(message: str, status: int) -> int:
    from simmi.report.common.wording import printable

    print(f"simmi: {printable(message)}", file=sys.stderr)
    return status
