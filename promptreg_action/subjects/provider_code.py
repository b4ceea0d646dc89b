"""A prompt that the user's own `python` or `command` provider answers."""

from promptreg_action.engine.models import Models
from promptreg_action.subjects.base import Review, Sides
from promptreg_action.subjects.prompt import PromptSubject
from promptreg_action.subjects.shared_code import shared_code_findings


class ProviderCode(PromptSubject):
    """This subject sends a rendered prompt to the user's own code."""

    replays_steps = True

    def review(self, sides: Sides, models: Models) -> Review:
        return Review(list(shared_code_findings(sides, models.scheduler.files.code_files(self.responder))))
