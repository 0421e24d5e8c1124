"""The `opscope` command. However it ends, the user sees at most one line about it, and no traceback."""

import os
import signal
import sys
from collections.abc import Sequence

from opscope.cli import terminal
from opscope.cli.arguments import UsageError, parse
from opscope.ir import OpscopeError

_FAILED, _MISUSED = 1, 2
# What a shell reports for SIGPIPE.
_PIPE_CLOSED = 141


def main(words: Sequence[str] | None = None) -> int:
    terminal.prepare()
    try:
        arguments = parse(sys.argv[1:] if words is None else words)
        # Imported late, so that --help and mistakes are answered at once, and Ctrl-C is caught meanwhile.
        from opscope.cli import commands

        getattr(commands, arguments.command)(arguments)
    except UsageError as error:
        return _fail(str(error), _MISUSED)
    except OpscopeError as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        _die_of_interrupt()
    except BrokenPipeError:
        _abandon_output()
        return _PIPE_CLOSED
    except OSError as error:
        _abandon_output()
        return _fail(f"{error.filename or 'the output'}: {error.strerror or error}")
    except MemoryError:
        return _fail("out of memory")
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        return _fail(f"internal error: {error!r}. Set PYTHONDEVMODE=1 for the traceback")
    return 0


def _fail(message: str, status: int = _FAILED) -> int:
    terminal.remark(message)
    return status


def _die_of_interrupt() -> None:
    """So a shell's loop stops too. A normal exit would close V8 in mid-call, which prints a traceback."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    terminal.remark("interrupted")
    signal.raise_signal(signal.SIGINT)


def _abandon_output() -> None:
    """Python would try to flush it again at exit, and report the same error in its own words."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
