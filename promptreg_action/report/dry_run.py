"""What `--dry-run` prints."""

from collections.abc import Sequence

from promptreg_action.phrase import Phrase, count
from promptreg_action.report import markdown
from promptreg_action.report.json_text import SCHEMA, dump
from promptreg_action.report.model import Forecast
from promptreg_action.text import visible


def render(forecasts: Sequence[Forecast], format_name: str) -> str:
    if format_name == "json":
        suites = [
            {"name": each.name, "calls": {"live": each.live, "cached": each.cached}}
            | ({"judge_calls": each.judge_calls} if each.judge_calls else {})
            | ({"app_runs": each.estimated_runs} if each.estimated_runs else {})
            for each in forecasts
        ]
        return dump({"schema": SCHEMA, "dry_run": True, "suites": suites})
    lines = [
        *map(_line, forecasts),
        Phrase("Dry run: nothing was sent." if forecasts else "No suite would run."),
    ]
    if format_name == "markdown":
        return "\n\n".join(map(markdown.inline, lines)) + "\n"
    return "".join(f"{line.render(visible)}\n" for line in lines)


def _line(forecast: Forecast) -> Phrase:
    line = Phrase("{}: {} to make, {} cached.", forecast.name, count(forecast.live, "call"), forecast.cached)
    if forecast.is_estimate:
        line = Phrase("{} That is an estimate, since the replies decide how long each run is.", line)
    if forecast.estimated_runs:
        template = "{}: the application would run {}. With nothing cached, that would make about {}."
        line = Phrase(
            template,
            forecast.name,
            count(forecast.estimated_runs, "time"),
            count(forecast.live, "model call"),
        )
    if forecast.judge_calls:
        line = Phrase("{} That includes up to {} to the judge.", line, forecast.judge_calls)
    if forecast.is_estimate:
        return line
    if forecast.cap is not None and forecast.live > forecast.cap:
        return Phrase("{} That is over max_calls ({}), so none would be made.", line, forecast.cap)
    if forecast.most_for_each_dispute:
        return Phrase(
            "{} Confirming a drop may add up to {} for each case that it resamples.",
            line,
            forecast.most_for_each_dispute,
        )
    return line
