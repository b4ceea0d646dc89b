"""What one side of an application holds between its runs, for the reviews to look at."""

from promptreg_action.engine.jobs import Responder
from promptreg_action.sandbox.stubs.stubbed import Stubbed
from promptreg_action.subjects.application.code import ApplicationCode
from promptreg_action.subjects.application.history import History
from promptreg_action.subjects.application.pool import Pool
from promptreg_action.subjects.base import Definition, Observation, Subject


def stubbed_source(definition: Definition) -> Stubbed:
    return Stubbed(definition.snapshot, definition.origin, definition.stubs)


class ApplicationSide(Subject):
    """This is the part of an application's subject that reviews may read."""

    def __init__(self, definition: Definition) -> None:
        assert definition.settings.app
        model = None if definition.model.provider == "command" else definition.model.name
        self.code = ApplicationCode(
            definition.settings.app, definition.origin, stubbed_source(definition), definition.withheld, model
        )
        self.responder = Responder(self.code, definition.watch, definition.scopes)
        self.pool, self.history = Pool(self.code, definition.ignored), History()
        self.code.on_close.append(self.pool.close)


def application_of(side: Observation | None) -> ApplicationSide | None:
    """Give the side's application, or None if it did not run or is a prompt."""
    return side.subject if side and isinstance(side.subject, ApplicationSide) else None
