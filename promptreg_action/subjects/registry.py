"""Every kind of subject. Only those that a run uses are imported."""

from collections.abc import Callable

from promptreg_action.loading import load
from promptreg_action.providers.base import Provider
from promptreg_action.subjects.base import Definition, Subject
from promptreg_action.suite.model_settings import ModelSettings
from promptreg_action.suite.provider_registry import PROVIDERS, RESPONSES_API

# A suite's subject is the first whose test it meets.
SUBJECTS: dict[str, Callable[[Definition], object]] = {
    "subjects.application.subject:Application": lambda suite: suite.settings.app,
    "subjects.provider_code:ProviderCode": lambda suite: provider_class(suite.model).runs_repository_code,
    "subjects.prompt:PromptSubject": lambda suite: True,
}


def provider_class(settings: ModelSettings) -> type[Provider]:
    entry = PROVIDERS[settings.provider] if settings.api == "chat" else RESPONSES_API
    found: type[Provider] = load(entry.address)
    return found


def subject_for(definition: Definition) -> Subject:
    subject: Subject = load(next(name for name, fits in SUBJECTS.items() if fits(definition)))(definition)
    return subject
