"""Reads the files that say which packages a project needs, and which of those are in the same repository."""

import json
import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from promptreg_action.change.paths import folders_above
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.errors import UserError

# Go, Rust and Java are absent: their tools fetch the right versions for each copy by themselves.
_NAMES = {
    "python": re.compile(
        r"(?:requirements/[\w.-]+|(?:[\w.-]*requirements|constraints)[\w.-]*)\.txt|requirements\.lock"
        r"|pyproject\.toml|(?:uv|poetry|pdm|Pipfile)\.lock"
    ),
    "node": re.compile(r"package(?:-lock)?\.json|pnpm-lock\.yaml|(?:yarn|bun)\.lock"),
    "ruby": re.compile(r"Gemfile\.lock"),
}
_ENDINGS = (".txt", ".lock", "pyproject.toml", "package.json", "package-lock.json", "pnpm-lock.yaml")
_FOR_DEVELOPERS = re.compile(
    r"(?:^|[/_.-])(?:dev|development|tests?|testing|docs?|lint|ci|typing|local)[_.-]"
)
# Those that the second release knew. They are among the files that a recorded answer depends on.
_USUAL_REQUIREMENTS = (
    "requirements.txt",
    "requirements/base.txt",
    "requirements/prod.txt",
    "constraints.txt",
)
_PROGRAMS = {
    "python": r"python[\d.]*|uv|uvicorn|gunicorn|flask|fastapi|poetry|.*\.py(:.*)?",
    "node": r"node|npm|npx|pnpm|yarn|bun|tsx|next|.*\.[cm]?[jt]sx?(:.*)?",
}
_PINS_IN_TEXT = {
    "yarn.lock": r'(?m)^"?(@?[^@\s"]+)@.*:\n\s+version:? "?(?!0\.0\.0-use)([^"\s]+)',
    "pnpm-lock.yaml": r"(?m)^  '?/?(@?[\w./-]+)@(\d[\w.-]*)",
    "bun.lock": r'\["(@?[\w./-]+)@(\d[^"]*)"',
    "Gemfile.lock": r"(?m)^    ([\w.-]+) \(([^)]+)\)",
}
_MANIFESTS = ("package.json", "pyproject.toml", "Cargo.toml", "go.mod")
_OWN_NAME = re.compile(r'(?m)(?:"name"\s*:\s*"|^name\s*=\s*["\']|^module\s+)([^"\'\s]+)')


def language_of(words: Iterable[str]) -> str | None:
    """Name a command's language, if that is plain to see."""
    names = [posixpath.basename(word) for word in words]
    found = [
        language for language, pattern in _PROGRAMS.items() if any(re.fullmatch(pattern, n) for n in names)
    ]
    return found[0] if len(found) == 1 else None


def all_manifests(snapshot: Snapshot) -> list[str]:
    """List the repository's manifests and lock files, wherever they are."""
    paths = (path for path in snapshot.entries if path.endswith(_ENDINGS) and "node_modules/" not in path)
    return sorted(
        path for path in paths if any(names.fullmatch(_place_of(path)[1]) for names in _NAMES.values())
    )


def _place_of(manifest: str) -> tuple[str, str]:
    """Split a path into the project's folder and the manifest's name within that."""
    folder, name = posixpath.split(manifest)
    parent, last = posixpath.split(folder)
    return (parent, f"{last}/{name}") if last == "requirements" else (folder, name)


def dependency_files(snapshot: Snapshot, folders: Iterable[str], language: str | None = None) -> list[str]:
    """List the manifests in these folders and above them, without those for development tools."""
    places = {place for folder in folders for place in folders_above(folder)}
    kinds = [names for each, names in _NAMES.items() if language in (None, each)]
    found = ((path, *_place_of(path)) for path in all_manifests(snapshot))
    return [
        path
        for path, folder, name in found
        if folder in places
        and any(names.fullmatch(name) for names in kinds)
        and not _FOR_DEVELOPERS.search(name)
    ]


def is_usual_manifest(path: str, folder: str) -> bool:
    """Say whether a manifest has a usual name, and lies in `folder` or above it."""
    place, name = _place_of(path)
    return place in folders_above(folder) and (name in _USUAL_REQUIREMENTS or not name.endswith(".txt"))


def project_folder(snapshot: Snapshot, folder: str) -> str | None:
    """Find the nearest folder with a manifest, starting from `folder` and going up."""
    names = (*_MANIFESTS, "requirements.txt", "Gemfile", "pom.xml", "build.gradle")
    places = folders_above(folder)
    return next(
        (p for p in places if any(posixpath.join(p, name) in snapshot.entries for name in names)), None
    )


def changed_packages(old: Snapshot, new: Snapshot, path: str) -> list[str]:
    """List the packages that both sides need in different versions.

    An added or removed one is no obstacle.
    """
    if old.fingerprint(path) == new.fingerprint(path):
        return []
    before, after = _versions(old, path), _versions(new, path)
    return sorted(name for name in before.keys() & after.keys() if not before[name] <= after[name])


def _text(snapshot: Snapshot, path: str) -> str:
    try:
        return (snapshot.read(path) or b"").decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    except UserError:
        return ""


def _versions(snapshot: Snapshot, path: str) -> dict[str, set[str]]:
    versions = defaultdict(set)
    try:
        for name, version in _pins(posixpath.basename(path), _text(snapshot, path)):
            versions[name].add(str(version))
    except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
        return {}  # nothing was installed from it either
    return versions


def _pins(name: str, text: str) -> Iterator[tuple[str, Any]]:
    """Yield each package and its version, without development tools where the file marks them."""
    if name in _PINS_IN_TEXT:
        yield from re.findall(_PINS_IN_TEXT[name], text)
    elif name.startswith("requirements") or name.endswith(".txt"):
        yield from _requirements(text.splitlines())
    elif name == "package.json":
        yield from json.loads(text).get("dependencies", {}).items()
    elif name == "package-lock.json":
        packages = json.loads(text).get("packages", {}).items()
        installed = (
            (path, each) for path, each in packages if "node_modules/" in path and not each.get("dev")
        )
        yield from ((path.rpartition("node_modules/")[2], each.get("version")) for path, each in installed)
    elif name == "Pipfile.lock":
        yield from ((package, each.get("version")) for package, each in json.loads(text)["default"].items())
    elif name == "pyproject.toml":
        document = _toml(text)
        yield from _requirements(document.get("project", {}).get("dependencies", ()))
        yield from document.get("tool", {}).get("poetry", {}).get("dependencies", {}).items()
    else:
        own = {"editable", "virtual"}
        theirs = (each for each in _toml(text).get("package", ()) if own.isdisjoint(each.get("source", ())))
        yield from ((each["name"], each.get("version")) for each in theirs)


def _requirements(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    for match in filter(None, (re.match(r"\s*(\w[\w.-]*)(?:\[.*?\])?([^#\\]*)", line) for line in lines)):
        yield re.sub("[_.]", "-", match[1].lower()), "".join(match[2].split())


def _toml(text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    return tomllib.loads(text)


def workspace_packages(snapshot: Snapshot, folder: str) -> list[str]:
    """Give the folders of the repository's other packages that the one in `folder` needs, directly or not."""
    if not folder:
        return []
    manifests = [
        path for path in snapshot.entries if path.endswith(_MANIFESTS) and "node_modules/" not in path
    ]
    snapshot.repo.prefetch({blob for path in manifests if (blob := snapshot.entries[path].blob)})
    names = {
        posixpath.dirname(path): match[1]
        for path in manifests
        if "/" in path and (match := _OWN_NAME.search(_text(snapshot, path)))
    }

    def words_in(place: str) -> set[str]:
        files = (posixpath.join(place, name) for name in (*_MANIFESTS, "requirements.txt"))
        words = {word for path in files for word in re.findall(r"[@\w./-]+", _text(snapshot, path))}
        paths = {posixpath.normpath(posixpath.join(place, word)) for word in words if word.startswith("../")}
        return paths | {word.replace("_", "-") for word in words}

    pending = [next((place for place in folders_above(folder) if place in names), folder)]
    found = set(pending)
    while pending:
        words = words_in(pending.pop())
        pending += (new := {p for p, name in names.items() if {p, name.replace("_", "-")} & words} - found)
        found |= new
    return sorted(found)
