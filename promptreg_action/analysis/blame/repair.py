"""Puts the candidate, less its guilty pieces, through the whole gate."""

from collections.abc import Callable, Mapping, Set
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from promptreg_action.analysis.blame.experiments import Experiments
from promptreg_action.analysis.blame.pieces import Piece
from promptreg_action.change.scratch import Scratch
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.comparison.baselines import Baseline
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.sides import Side
from promptreg_action.engine.dispatch import Stopped
from promptreg_action.report.model import Repair, SuiteReport


def try_repair(
    experiments: Experiments, guilty: Set[Piece], evaluate: Callable[[Comparison], SuiteReport]
) -> Repair | None:
    comparison, versions = experiments.comparison, experiments.versions
    if (variant := experiments.variant(guilty, ())) is None:
        return None
    baseline = Baseline(experiments.baseline.variant, is_adopted=comparison.is_adopted)
    repaired = replace(comparison, candidate=Side.of(variant, comparison.cases))
    report = evaluate(repaired.against(baseline, experiments.samples.plan.scheduler.files))
    if report.decision is None or report.cap_reached is not None:
        raise Stopped("max_calls")
    patch = None if report.verdict.exit_code else _patch(versions.candidate.snapshot, versions.files(guilty))
    holds_secret = patch is not None and comparison.redactor.text(patch) != patch
    return Repair(
        report, patch, holds_secret=holds_secret, undoes_everything=len(guilty) == len(versions.pieces)
    )


def _patch(snapshot: Snapshot, files: Mapping[str, bytes]) -> str:
    with closing(Scratch()) as made:
        scratch = str(made.path)
        for folder, contents in (("a", {path: snapshot.read(path) for path in files}), ("b", files)):
            Path(scratch, folder).mkdir()
            for path, content in contents.items():
                if content is not None:
                    Path(scratch, folder, path).parent.mkdir(parents=True, exist_ok=True)
                    Path(scratch, folder, path).write_bytes(content)
        settings = ("-C", scratch, "-c", "core.autocrlf=false", "-c", "diff.suppressBlankEmpty=false")
        plain = ("--no-prefix", "--no-color", "--no-ext-diff", "--no-textconv", "--binary", "--unified=3")
        patch = snapshot.repo.run(*settings, "diff", "--no-index", *plain, "a", "b", success=(0, 1))
    # Without the index line, git does not compare file modes. A binary patch needs it.
    lines = patch.decode(errors="surrogateescape").split("\n")
    return "\n".join(line for line in lines if "GIT binary patch" in lines or not line.startswith("index "))
