"""The `oneproj` command that pip installs.

It lies outside the package, whose import of scikit-learn would cost every command a second and much memory.
"""

import importlib.util
import signal
import sys


def main() -> int:
    # Python would put Ctrl-C off until the command returned. A fit installs a handler of its own.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    # An empty stand-in for the package lets the extension load without `__init__.py`.
    package = importlib.util.find_spec("oneproj")
    assert package is not None
    sys.modules["oneproj"] = importlib.util.module_from_spec(package)
    from oneproj._core import run_command

    return run_command(sys.argv)
