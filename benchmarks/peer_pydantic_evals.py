"""The speed benchmark's work, for pydantic-evals. Takes the server's address and the model's name."""

from __future__ import annotations

import asyncio
import json
import sys
from functools import partial
from pathlib import Path

from openai import AsyncOpenAI
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected


async def main(url: str, model: str) -> None:
    client = AsyncOpenAI(base_url=url, api_key="none")
    rows = map(json.loads, Path("golden.jsonl").read_text().splitlines())
    cases = [Case(name=row["id"], inputs=row["query"], expected_output=row["expected"]) for row in rows]
    dataset = Dataset(name="router", cases=cases, evaluators=[EqualsExpected()])

    async def ask(prompt: str, query: str) -> str | None:
        content = prompt.replace("{{ query }}", query)
        reply = await client.chat.completions.create(
            model=model, messages=[{"role": "user", "content": content}]
        )
        return reply.choices[0].message.content

    for name in ("before.txt", "prompt.txt"):
        task = partial(ask, Path(name).read_text())
        report = await dataset.evaluate(task, name=name, max_concurrency=32, progress=False)
        print(report.averages().assertions)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
