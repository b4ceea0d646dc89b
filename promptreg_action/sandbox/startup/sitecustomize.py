"""Python runs this first in every process of a side's code, since its folder is on PYTHONPATH.

It keeps imports within that side's copy of the repository, notes the files that the code depends on, and
refuses writes to the user's checkout. It runs under the user's interpreter (3.8 or later), so it imports only
the standard library.
"""

from __future__ import annotations

import errno
import functools
import importlib.util
import json
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

_STARTS_A_PROGRAM = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork"}
# How many of an event's first arguments are paths that it changes.
_CHANGES_A_FOLDER = {"os.mkdir": 1, "os.remove": 1, "os.rmdir": 1, "os.rename": 2}
_ASKS_ABOUT_THE_MACHINE = {"platform", "ctypes.util", "uuid"}


def _is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder.rstrip(os.sep) + os.sep)


class Side:
    """This keeps a process to its own copy, and logs the files that it opens."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.tree, self.log, self.scratch = settings["tree"], settings["log"], settings["scratch"]
        self.checkouts: list[str] = settings["checkouts"]
        self.origins = [*filter(None, [settings["template"]]), *self.checkouts]
        self.linked = [os.path.normpath(path) for path in settings["linked"]]
        self.unversioned = tuple(os.path.join(self.tree, path, "") for path in self.linked)
        self.prefix = os.path.realpath(sys.prefix)
        own = (sys.prefix, sys.base_prefix, self.scratch, "/dev", "/etc", "/proc", "/sys", "/usr")
        self.system = (self.log, *(os.path.join(folder, "") for folder in own))
        self.seen: set[str] = set()
        self.router: Any = None  # only an application has one

    def relocate(self, location: str) -> str:
        """Move a path from the place where an editable install points to this copy."""
        path = os.path.realpath(location)
        if not os.path.isabs(location) or _is_within(path, self.tree):
            return location
        for checkout in (each for each in self.origins if _is_within(path, each)):
            relative = os.path.relpath(path, checkout)
            is_installed = _is_within(path, self.prefix) and _is_within(self.prefix, checkout)
            is_unversioned = is_installed or any(_is_within(relative, each) for each in self.linked)
            return location if is_unversioned else os.path.normpath(os.path.join(self.tree, relative))
        return location

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        finders = (finder for finder in later if hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec is None:  # another revision may have the module
            for stem in (os.path.join(folder, name.rpartition(".")[2]) for folder in path or sys.path):
                self.note(f"{stem}.py")
                self.note(os.path.join(stem, "__init__.py"))
            return None
        folders = list(spec.submodule_search_locations or [])
        if spec.has_location and spec.origin and (origin := self.relocate(spec.origin)) != spec.origin:
            if not os.path.exists(origin):
                raise ModuleNotFoundError(f"No module named {name!r} at this revision", name=name)
            return importlib.util.spec_from_file_location(name, origin)
        if (moved := [self.relocate(folder) for folder in folders]) != folders:
            spec.submodule_search_locations = moved
        return spec

    def is_in_a_checkout(self, path: str) -> bool:
        is_own = _is_within(path, self.tree) or _is_within(path, self.scratch)
        return not is_own and any(_is_within(path, each) for each in self.checkouts)

    def refuse_if_in_a_checkout(self, file: Any, *, follows_links: bool = True) -> None:
        if isinstance(file, (str, bytes, os.PathLike)):
            folder, name = os.path.split(os.path.abspath(os.fsdecode(file)))
            path = os.path.join(os.path.realpath(folder), name)
            if self.is_in_a_checkout(path := os.path.realpath(path) if follows_links else path):
                raise PermissionError(
                    errno.EACCES, "promptreg does not let the tested code write to your checkout", path
                )

    def redirecting(self, bytecode_path: Callable[..., str]) -> Callable[..., str]:
        """Keep new bytecode for the checkout's virtual environment in a temporary folder."""

        def redirected(*arguments: Any, **options: Any) -> str:
            path = bytecode_path(*arguments, **options)
            if not self.is_in_a_checkout(path) or os.path.lexists(path):
                return path
            return os.path.join(self.scratch, "bytecode", os.path.splitdrive(path)[1].lstrip(os.sep))

        return redirected

    def note(self, file: Any, ending: str = "", *, is_opened: bool = False) -> None:
        """A path that ends in a slash stands for a folder's listing."""
        if not isinstance(file, (str, bytes, os.PathLike)):
            return
        path = os.path.abspath(os.fsdecode(file))
        is_elsewhere = is_opened and (self.is_in_a_checkout(path) or not path.startswith(self.system))
        is_wanted = _is_within(path, self.tree) or is_elsewhere
        if not is_wanted or (path + os.sep).startswith(self.unversioned):
            return
        folder, name = os.path.split(path)
        if os.path.basename(folder) == "__pycache__":
            path = os.path.join(os.path.dirname(folder), f"{name.split('.')[0]}.py")
        if path + ending not in self.seen and "site-packages" not in path:
            self.seen.add(path + ending)
            with open(self.log, "a", encoding="ascii") as log:
                log.write(json.dumps(path + ending) + "\n")

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if arguments[2] & (os.O_WRONLY | os.O_RDWR) and arguments[0] != self.log:
                self.refuse_if_in_a_checkout(arguments[0])
            if not arguments[2] & os.O_WRONLY:
                self.note(arguments[0], is_opened=True)
        elif event == "sqlite3.connect":
            file, _, options = os.fsdecode(arguments[0]).partition("?")
            file = file[len("file:") :] if file.startswith("file:") else file
            if "mode=ro" not in options and "immutable=1" not in options:
                self.refuse_if_in_a_checkout(file)
            self.note(file, is_opened=True)
        elif event in _CHANGES_A_FOLDER:
            for file in arguments[: _CHANGES_A_FOLDER[event]]:
                self.refuse_if_in_a_checkout(file, follows_links=False)
        elif event in ("os.listdir", "os.scandir"):
            # The import system lists folders too, and their other files are none of this code's concern.
            if "importlib" not in sys._getframe(1).f_code.co_filename:
                self.note("." if arguments[0] is None else arguments[0], "/")
        elif event in _STARTS_A_PROGRAM:
            frame: Any = sys._getframe()
            while frame and frame.f_globals.get("__name__") not in _ASKS_ABOUT_THE_MACHINE:
                frame = frame.f_back
            if not frame:
                self.note(os.path.join(self.tree, ".git", "incomplete"))
                if self.router:
                    self.router.note("program")
        elif event == "socket.connect" and self.router:
            self.router.note_connection(arguments[1])

    def watching(self, test: Callable[..., Any]) -> Callable[..., Any]:
        """Asking whether a file exists raises no audit event."""

        @functools.wraps(test)
        def watched(*arguments: Any, **options: Any) -> Any:
            file, result = arguments[0] if arguments else options.get("path"), None
            try:
                return (result := test(*arguments, **options))
            finally:
                self.note(file)
                if not result and isinstance(file, (str, os.PathLike)) and not os.path.splitext(file)[1]:
                    self.note(file, "/")

        for abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if test in abilities:
                abilities.add(watched)
        return watched


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    settings = json.loads(os.environ["PROMPTREG_SIDE"])
    side = sys.promptreg_side = Side(settings)  # type: ignore[attr-defined]
    loader: Any = sys.modules["_frozen_importlib_external"]
    loader.cache_from_source = side.redirecting(loader.cache_from_source)
    if routes := os.environ.get("PROMPTREG_ROUTES"):  # before this folder leaves sys.path
        side.router = importlib.import_module("promptreg_reroute").start(json.loads(routes))
    if "PROMPTREG_STUBS" in os.environ:
        vars(sys)["promptreg_stub"] = importlib.import_module("promptreg_stubs").result
    if clock := os.environ.get("PROMPTREG_CLOCK"):
        importlib.import_module("promptreg_clock").start(**json.loads(clock))
    if ports := os.environ.get("PROMPTREG_PORTS"):
        importlib.import_module("promptreg_ports").start(**json.loads(ports))
    sys.dont_write_bytecode = not settings["writes_bytecode"]
    sys.path[:] = [side.relocate(folder) for folder in sys.path if os.path.abspath(folder) != here]
    sys.meta_path.insert(0, side)
    sys.addaudithook(side.audit)
    # Before Python 3.11, pathlib keeps a reference of its own.
    accessor = getattr(importlib.import_module("pathlib"), "_NormalAccessor", None)
    for owner, names in ((os, ("stat", "access")), (os.path, ("exists", "isfile", "isdir"))):
        for name in names:
            setattr(owner, name, side.watching(getattr(owner, name)))
    if accessor:
        accessor.stat = staticmethod(os.stat)
    if (hidden := PathFinder.find_spec("sitecustomize")) and hidden.loader and __name__ == "sitecustomize":
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))  # the one that this file hides


if "PROMPTREG_SIDE" in os.environ:
    _start()
