"""What every use case starts from: the repository, its config, and the cache."""

from __future__ import annotations

import os
import posixpath
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from promptreg_action.api_keys import keys_in
from promptreg_action.change.repository import Repository
from promptreg_action.change.snapshot import Snapshot, working_tree
from promptreg_action.engine.store import Store, cache_path
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase

# The hook loads this module on every commit, so the heavy ones are imported where they are needed.
if TYPE_CHECKING:
    from promptreg_action.comparison.comparisons import Comparison
    from promptreg_action.engine.scheduler import Progress, Scheduler
    from promptreg_action.engine.traces.redaction import Redactor
    from promptreg_action.subjects.variants import Variant
    from promptreg_action.suite.config import Suite

CONFIG_NAME = "promptreg.yaml"


@dataclass
class Workspace:
    """A workspace holds the repository, the chosen config and suites, and the cache."""

    folder: Path = Path()
    config: str | None = None  # as the user named it
    only: list[str] = field(default_factory=list)  # the names of suites; none means all
    use_cache: bool = True
    offline: bool = False
    progress: Progress | None = None

    @cached_property
    def repo(self) -> Repository:
        return Repository(self.folder.absolute())

    @cached_property
    def tree(self) -> Snapshot:
        return working_tree(self.repo)

    @cached_property
    def store(self) -> Store:
        return Store(cache_path(self.repo) if self.use_cache and not self.offline else None)

    @cached_property
    def scheduler(self) -> Scheduler:
        from promptreg_action.engine.scheduler import Scheduler

        return Scheduler(self.store, self.progress, offline=self.offline)

    def warnings(self) -> list[Phrase]:
        return [self.store.warning] if self.store.warning else []

    def config_path(self, *snapshots: Snapshot, given: str | None = None) -> str:
        """Find the config: the one given, or else the root's, or else the nearest above this folder."""
        repo, given = self.repo, given or self.config
        if given is not None:
            if (path := repo.relative(Path(given))) is None:
                problem = f"the config '{given}' is outside the repository"
                raise UserError(problem, "Run promptreg in its repository.")
            return (
                posixpath.join(path, CONFIG_NAME).removeprefix("./") if (repo.root / path).is_dir() else path
            )
        nearby = (repo.relative(folder / CONFIG_NAME) for folder in (repo.start, *repo.start.parents))
        for path in filter(None, (CONFIG_NAME, *nearby)):
            if (repo.root / path).is_file() or any(snapshot.exists(path) for snapshot in snapshots):
                return path
        remedy = "Run `promptreg init` to write one, or name yours with --config."
        if (repo.root / "promptreg.yml").is_file():
            remedy = f"Rename promptreg.yml to {CONFIG_NAME}."
        raise UserError(f"there is no {CONFIG_NAME} at the root of {repo.root}", remedy)

    def variants(
        self, snapshot: Snapshot | None = None, path: str | None = None
    ) -> list[tuple[Suite, Variant]]:
        """Give the chosen suites, by default as the working tree has them."""
        from promptreg_action.subjects.variants import Variant
        from promptreg_action.suite.config import choose_suites, load_suites

        snapshot = snapshot or self.tree
        suites = choose_suites(load_suites(snapshot, path or self.config_path(snapshot)), self.only)
        return [(suite, Variant(snapshot, suite.origin, suite.settings)) for suite in suites]

    def one_variant(self, what: str = "this") -> tuple[Suite, Variant]:
        first, *others = variants = self.variants()
        if others:
            choices = ", ".join(suite.name for suite, _ in variants)
            raise UserError(f"{what} works on one suite at a time", f"Choose one with --suite: {choices}.")
        return first

    def candidates(self, snapshot: Snapshot | None = None, path: str | None = None) -> list[Comparison]:
        """Give the chosen suites, loaded and checked, with no baseline."""
        from promptreg_action.comparison.comparisons import without_baseline

        return [without_baseline(*pair) for pair in self.variants(snapshot, path)]

    def redacted(self, text: str) -> str:
        """Take the secrets out of a message that may come from anywhere, such as an error's."""
        return self._redactor.text(text)

    @cached_property
    def _redactor(self) -> Redactor:
        from promptreg_action.engine.traces.redaction import Redactor
        from promptreg_action.providers.dotenv_files import known_secrets

        keys, rules = keys_in(os.environ), []
        with suppress(
            Exception
        ):  # the message may be about the repository or the config, or of a crash there
            keys += known_secrets(self.repo)
            for suite, variant in self.variants():
                rules.append(suite.settings.redact)
                keys += variant.answerer.secrets() + (
                    variant.judge.provider.secrets() if variant.judge else []
                )
        return Redactor(
            keys, (p for each in rules for p in each.patterns), (f for each in rules for f in each.fields)
        )

    def __enter__(self) -> Workspace:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            if isinstance(error, UserError):
                raise error.mapped(self.redacted) from None
        finally:
            self.close()

    def close(self) -> None:
        if "store" in vars(self):
            self.store.close()
        if "repo" in vars(self):
            self.repo.on_close.close()
