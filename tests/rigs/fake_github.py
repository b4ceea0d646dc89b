"""A strict fake GitHub. It checks each request against GitHub's OpenAPI description, where that is installed,
and against the limits that the description leaves out."""

import json
import os
import re
from functools import cache
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from jsonschema import Draft4Validator

from rigs.http import LoopbackServer, Reply

TOKEN = "ghs_fake0token0for0tests"
BOT = "github-actions[bot]"
API = "/api/v3"


@cache
def description():
    path = os.environ.get("PROMPTREG_TEST_OPENAPI")
    return json.loads(Path(path).read_bytes()) if path else None


def described_errors(method, path, query, body):
    spec = description()
    matching = [
        template
        for template, operations in spec["paths"].items()
        if method.lower() in operations and re.fullmatch(re.sub(r"\{[^}]*\}", "[^/]+", template), path)
    ]
    if not matching:
        return [f"no such operation: {method} {path}"]
    operation = spec["paths"][min(matching, key=lambda template: template.count("{"))][method.lower()]
    parameters = (
        spec["components"]["parameters"][p["$ref"].split("/")[-1]] if "$ref" in p else p
        for p in operation.get("parameters", [])
    )
    errors = [f"unknown parameter {name}" for name in query.keys() - {p["name"] for p in parameters}]
    if body is not None:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        validator = Draft4Validator({**schema, "components": spec["components"]})
        errors += [error.message[-200:] for error in validator.iter_errors(body)]
        errors += [f"unknown field {name}" for name in body.keys() - schema["properties"].keys()]
    return errors


def undescribed_errors(body):
    text = body.get("description", "")
    rules = {
        "the comment is too long": len(body.get("body", "")) > 65536,
        "the description is too long": len(text) > 140,
        "the description has a 4-byte character": any(ord(letter) > 0xFFFF for letter in text),
        "the summary is too long": len(body.get("output", {}).get("summary", "").encode()) > 65535,
        "a completed run needs a conclusion": body.get("status") == "completed" and "conclusion" not in body,
    }
    return [error for error, is_broken in rules.items() if is_broken]


class FakeGitHub(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.comments, self.statuses, self.check_runs, self.errors = [], [], [], []
        self.head = None
        self.login = BOT

    def intercept(self, call):
        return None

    def add_comment(self, body, login):
        self.comments.append({"id": len(self.comments) + 1, "body": body, "user": {"login": login}})
        return self.comments[-1]

    def respond(self, call):
        return self.intercept(call) or self.serve(call)

    def serve(self, call):
        address = urlsplit(call.path)
        path, query = address.path.removeprefix(API), parse_qs(address.query)
        if call.headers.get("authorization") != f"Bearer {TOKEN}":
            return Reply(401, {"message": "Bad credentials"})
        if path == "/api/graphql":
            return Reply(200, {"data": {"viewer": {"login": self.login.removesuffix("[bot]")}}})
        errors = undescribed_errors(call.body or {})
        errors += described_errors(call.method, path, query, call.body) if description() else []
        if errors:
            self.errors += errors
            return Reply(422, {"message": "Validation Failed"})
        return self._route(call.method, path.removeprefix("/repos/acme/shop/").split("/"), query, call.body)

    def _route(self, method, path, query, body):
        match method, path:
            case "GET", ["", "user"] if self.login.endswith("[bot]"):
                return Reply(403, {"message": "Resource not accessible by integration"})
            case "GET", ["", "user"]:
                return Reply(200, {"login": self.login})
            case "GET", ["pulls"] if query["head"] == ["stranger:edit"]:
                head = {"sha": self.head, "repo": {"full_name": "stranger/shop"}}
                return Reply(200, [{"number": 7, "head": head, "base": {"ref": "main"}}])
            case "GET", ["pulls", "7"]:
                return Reply(200, {"head": {"sha": self.head}})
            case "GET", ["issues", "7", "comments"]:
                size, page = min(int(query.get("per_page", [30])[0]), 100), int(query.get("page", [1])[0])
                following = (
                    f"{self.url}{API}/repos/acme/shop/issues/7/comments?per_page={size}&page={page + 1}"
                )
                link = {"link": f'<{following}>; rel="next"'} if self.comments[page * size :] else {}
                return Reply(200, self.comments[(page - 1) * size : page * size], link)
            case "POST", ["issues", "7", "comments"]:
                return Reply(201, self.add_comment(body["body"], self.login))
            case "PATCH", ["issues", "comments", number]:
                self.comments[int(number) - 1].update(body)
            case "POST", ["statuses", sha]:
                self.statuses.append({"sha": sha, **body})
            case "POST", ["check-runs"]:
                self.check_runs.append(body)
            case _:
                self.errors.append(f"unexpected {method} {path}")
                return Reply(404, {"message": "Not Found"})
        return Reply(200, {})
