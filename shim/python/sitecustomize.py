"""The launcher puts this folder on PYTHONPATH, so every Python that the program starts runs this file first.

It installs our import hook, then runs the user's own sitecustomize, if any. Old Pythons must be able to parse it.
"""

import os
import sys

folder = os.path.dirname(os.path.abspath(__file__))
try:
    if sys.version_info >= (3, 10):  # noqa: UP036
        from _cudaguard import imports

        imports.watch(folder)
finally:
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]

this_module = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    sys.modules[__name__] = this_module
    if getattr(error, "name", __name__) != __name__:
        raise
