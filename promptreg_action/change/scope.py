"""The files that code may read, where there is no complete record of those that it does."""

import re
from functools import lru_cache
from typing import NamedTuple

from promptreg_action.change.paths import glob_regex
from promptreg_action.change.snapshot import Snapshot

# In a list of the files that code has read, these say whether there may be others. No file has such a name.
COMPLETE, INCOMPLETE = ".git/complete", ".git/incomplete"


class Scope(NamedTuple):
    """A scope is the set of files that some code may read."""

    included: tuple[str, ...]  # files, folders and globs
    ignored: tuple[str, ...]

    def state(self, snapshot: Snapshot) -> str:
        return snapshot.contents_of(snapshot.entries.only(_matcher(self).fullmatch)).digest()

    def changed(self, first: Snapshot, second: Snapshot) -> list[str]:
        paths = list(filter(_matcher(self).fullmatch, first.entries.differing(second.entries)))
        old, new = (each.contents_of(each.entries.at(paths)) for each in (first, second))
        return sorted(
            p for p in old.differing(new) if p not in old or p not in new or old[p].blob != new[p].blob
        )


@lru_cache(maxsize=64)
def _matcher(scope: Scope) -> re.Pattern[str]:
    included, ignored = ("|".join(glob_regex(each).pattern for each in patterns) for patterns in scope)
    return re.compile(f"(?!(?:{ignored})\\Z)(?:{included})", re.DOTALL)
