"""The commands. Nothing heavy is imported until their flags have been parsed."""

import os
import signal
import sys
import warnings
from functools import partial
from importlib import import_module

from fastsvm._cli.flags import parse


def _say(prefix: str, message: object, *_: object) -> None:
    print(f"{prefix}: {' '.join(str(message).split())}", file=sys.stderr)


def main(arguments: list[str] | None = None, command: str | None = None) -> int:
    """With a command, as the executable of that alone."""
    options = parse(sys.argv[1:] if arguments is None else arguments, command)
    # So that `kill` and `timeout` unwind, which removes unfinished files.
    handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = partial(_say, f"{options.program}: warning")
            import_module(f"fastsvm._cli.{options.command}").run(options)
            sys.stdout.flush()
    except BrokenPipeError:  # as in `fastsvm scale | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (ValueError, OSError, MemoryError, ImportError) as error:
        name = getattr(error, "filename", None)
        cause = f"{name}: {error.strerror}" if name and isinstance(error, OSError) else error
        _say(f"{options.program}: error", str(cause) or "out of memory")
        return 1
    finally:
        signal.signal(signal.SIGTERM, handler)
    return 0


train_main, predict_main, scale_main = (
    partial(main, command=command) for command in ("train", "predict", "scale")
)
