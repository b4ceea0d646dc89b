"""A promptfoo config to import, and what the import wrote."""

import yaml

HAS_YES = {"type": "contains", "value": "yes"}
KEY = "sk-made-up-0123456789"


def case(*assertions, reply="yes", **keys):
    return {"vars": {"reply": reply}, "assert": [dict(each) for each in assertions or [HAS_YES]], **keys}


def golden(project):
    return yaml.safe_load(project.read("promptreg-suites/golden.yaml"))


def suites(project):
    return yaml.safe_load(project.read("promptreg.yaml"))["suites"]


def outcomes(result):
    return [each["candidate"]["outcome"] for each in result.suite["cases"]]


def wrote_nothing(project):
    return not list(project.root.glob("promptreg*"))
