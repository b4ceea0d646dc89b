"""`promptreg github`."""

import os
import sys
import traceback
from argparse import Namespace
from dataclasses import replace

from promptreg_action.cli import output
from promptreg_action.cli.main import complain
from promptreg_action.commands.github import gather_shard, judge
from promptreg_action.commands.workspace import Workspace
from promptreg_action.errors import EXIT_BAD_INPUT, EXIT_CRASH, EXIT_INTERRUPTED, UserError
from promptreg_action.forges.job import ActionsJob
from promptreg_action.forges.publish import Channels, publish
from promptreg_action.forges.results import Failed, Judged, Result
from promptreg_action.forges.revisions import with_pull_request
from promptreg_action.forges.runner import commands_stopped, set_outputs
from promptreg_action.report.model import BlameEffort


def github(work: Workspace, arguments: Namespace) -> int:
    job = ActionsJob.read(os.environ, arguments.config)
    job.withhold_tokens(os.environ)
    job = with_pull_request(job)
    if arguments.shard:  # it publishes nothing, and leaves the cache to the job that judges
        set_outputs(job, {"cache": "unchanged"})
        with commands_stopped():
            output.say(gather_shard(work, job, arguments.base, arguments.shard, arguments.answers))
        set_outputs(job, {"verdict": "gathered", "blocked": "false"})
        return 0
    with commands_stopped():
        result = _result(work, job, arguments)
        if isinstance(result, Judged):
            invocation = replace(result.report.invocation, verbose=True)  # a log has room
            output.write(replace(result.report, invocation=invocation), "terminal")
        else:
            complain(result.error)
    publish(job, result, Channels(arguments.comment, arguments.status, arguments.check_run))
    if arguments.answers:
        set_outputs(job, {"cache": "changed"})
    return result.exit_code


def _result(work: Workspace, job: ActionsJob, arguments: Namespace) -> Result:
    try:
        report = judge(
            work, job, arguments.base, arguments.answers, None if arguments.no_blame else BlameEffort()
        )
        if isinstance(report, Failed):
            return replace(report, error=report.error.mapped(work.redacted))
        return Judged(report, arguments.allow_missing_key)
    except UserError as error:
        return Failed(error.mapped(work.redacted), EXIT_BAD_INPUT)
    except KeyboardInterrupt:
        return Failed(UserError("the job was cancelled or timed out", "Run it again."), EXIT_INTERRUPTED)
    except Exception:
        sys.stdout.write(work.redacted(traceback.format_exc()))
        return Failed(UserError("promptreg crashed", "Please report the lines in the job's log."), EXIT_CRASH)
