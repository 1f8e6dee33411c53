"""The `drift-guard` command, also as `python -m drift_guard`."""

import signal
import sys

from drift_guard._native import run_command


def main() -> int:
    # Python's own handler only sets a flag, which the command never looks at.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(sys.argv)


if __name__ == "__main__":
    sys.argv[0] = "drift-guard"
    sys.exit(main())
