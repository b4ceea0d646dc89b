"""Finds out when the two sides cannot each run their own code."""

import re
from collections.abc import Iterable

from promptreg_action.engine.cache import Cache
from promptreg_action.engine.variants import Variant
from promptreg_action.errors import UserError
from promptreg_action.phrase import listed

_BUILT = re.compile(
    r"(?:.*/)?(?:dist|build|out|lib|bin|target|\.next|\.output)/(?:.*\.(?:[cm]?js|jar)|[^.]*[^./])"
)
_NOT_A_BUILD = re.compile(r"(?:^|/)(?:\.?venv|node_modules)/")
_SOURCE = re.compile(r".*\.(?:[cm]?[jt]sx?|go|rs|java|kt|cs|c|cpp)")


def shared_packages_problem(earlier: Variant, later: Variant) -> UserError | None:
    """The checkout holds one version of each package, which is taken to be the later one's."""
    if earlier.host or earlier.model.setup or not (paths := earlier.provider.dependency_files()):
        return None
    from promptreg_action.providers.packages import changed_packages

    for path in paths:
        if names := changed_packages(earlier.snapshot, later.snapshot, path):
            problem = (
                f"{path} changes the version of {listed(names, 3)}, and only one is installed; "
                "give the suite a `setup` command, so that each side installs its own"
            )
            return UserError(problem, "See docs/applications.md.")
    return None


def shared_build(variant: Variant, changed: Iterable[str], cache: Cache) -> str | None:
    """A compiled file that git ignores, and that both sides run although source code has changed."""
    if variant.model.setup or not any(map(_SOURCE.fullmatch, changed)):
        return None
    built = (
        p
        for p in sorted(cache.code_files(variant.responder))
        if _BUILT.fullmatch(p) and not _NOT_A_BUILD.search(p)
    )
    root = variant.snapshot.repo.root
    return next(
        (path for path in built if not variant.snapshot.exists(path) and (root / path).is_file()), None
    )
