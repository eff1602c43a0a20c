"""The commands. Nothing heavy is imported until their flags have been parsed."""

import signal
import sys
import warnings
from functools import partial
from importlib import import_module

from fastsvm._cli.flags import parse
from fastsvm._errors import DeviceError
from fastsvm._files import checked_standard_output

_SIGPIPE = 13  # which Windows lacks


def _say(prefix: str, message: object, *_: object) -> None:
    print(f"{prefix}: {' '.join(str(message).split())}", file=sys.stderr)


def main(arguments: list[str] | None = None, command: str | None = None) -> int:
    """`command` is given by the executables that run only one, such as `fastsvm-train`."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if not command and arguments[:1] == ["run"]:  # whose errors, signals and output are its own
        return int(import_module("fastsvm._cli.run").main(arguments[1:]))
    program = f"fastsvm-{command}" if command else "fastsvm"
    # So that `kill` and `timeout` unwind, which removes unfinished files.
    handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with checked_standard_output(), warnings.catch_warnings():
            options = parse(arguments, command)
            program = options.program
            warnings.showwarning = partial(_say, f"{program}: warning")
            command_module = import_module(f"fastsvm._cli.{options.command}")
            with import_module("fastsvm._openmp").unbound():
                command_module.run(options)
    except BrokenPipeError:  # as in `fastsvm scale | head`
        return 128 + _SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (ValueError, OSError, MemoryError, ImportError, DeviceError) as error:
        name = getattr(error, "filename", None)
        cause = f"{name}: {error.strerror}" if name and isinstance(error, OSError) else error
        _say(f"{program}: error", str(cause) or "out of memory")
        return 1
    finally:
        signal.signal(signal.SIGTERM, handler)
    return 0


train_main, predict_main, scale_main = (
    partial(main, command=command) for command in ("train", "predict", "scale")
)
