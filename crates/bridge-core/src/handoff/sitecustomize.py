"""Makes Python import a task's worktree wherever an editable install points at the user's checkout.

Without this, a task's checks would test the user's files and not the patch. Python runs it at each start, after it has
read the `.pth` files of its packages. It must work in any version that a project may use.
"""

import os
import sys


def in_worktree(path: str) -> str:
    """The worktree's counterpart of `path`, if that is part of the project."""
    checkout = os.path.join(os.environ["CODEX_PEEK_CHECKOUT"], "")
    real = os.path.join(os.path.realpath(path), "")
    if not path or not real.startswith(checkout):
        return path
    inner = real[len(checkout) :]
    # The packages of a virtual environment in the checkout are not the project's code.
    for prefix in (sys.prefix, sys.base_prefix):
        installation = os.path.join(os.path.realpath(prefix), "")
        if real.startswith(installation) and not checkout.startswith(installation):
            return path
    if "site-packages" in inner:
        return path
    if real.startswith(os.path.join(os.environ["CODEX_PEEK_WORKTREE"], "")):
        return path
    return os.path.normpath(os.path.join(os.environ["CODEX_PEEK_WORKTREE"], inner))


def redirect() -> None:
    sys.path[:] = [in_worktree(path) for path in sys.path]

    # For a project without a `src` folder, setuptools installs a finder with a table of its packages instead.
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable___"):
            packages = getattr(module, "MAPPING", {})
            for package, path in packages.items():
                packages[package] = in_worktree(path)


if "CODEX_PEEK_CHECKOUT" in os.environ:
    redirect()
