"""A deterministic simulator, not a language model. It spots keywords, as far as the prompt tells it to."""

import json
import re
from typing import Any

# The start of a word in English, Russian, Turkish or Uzbek, and what it means.
VALUES = {
    ("city", "Tashkent"): ["Tashkent", "Ташкент", "Taşkent", "Toshkent"],
    ("city", "Ankara"): ["Ankara", "Анкар", "Anqara"],
    ("city", "Kazan"): ["Kazan", "Казан", "Qozon"],
    ("city", "Leeds"): ["Leeds", "Лидс", "Lids"],
    ("product", "tea"): ["tea", "чай", "чая", "çay", "choy"],
    ("product", "coffee"): ["coffee", "кофе", "kahve", "qahva"],
    ("product", "honey"): ["honey", "мёд", "bal", "asal"],
}
CUES = {
    "revenue": ["revenue", "выручк", "ciro", "tushum"],
    "units": ["units", "штук", "adet", "dona"],
    "sum": ["total", "общая", "всего", "toplam", "jami"],
    "average": ["average", "средняя", "ortalama", "oʻrtacha"],
    "count": ["rows", "строк", "satır", "qator"],
    "top": ["best", "лучш", "yüksek", "koʻp"],
    "exclude": ["except", "isn't", "кроме", "hariç", "tashqari"],
}


def earlier_calls(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    calls = (call["function"] for message in messages for call in message.get("tool_calls", []))
    return [{"name": call["name"], "arguments": json.loads(call["arguments"])} for call in calls]


def _is_meant(word: str, keyword: str, forgiving: bool) -> bool:
    if not forgiving:
        return word.startswith((keyword, keyword.capitalize()))
    word, keyword = (re.sub("['ʻ\u0307]", "", text.casefold().replace("ı", "i")) for text in (word, keyword))
    slips = (word[:n] + word[n + 1] + word[n] + word[n + 2 :] for n in range(1, len(word) - 2))
    return any(form.startswith(keyword) for form in (word, *slips))


def answer(request: dict[str, Any]) -> dict[str, Any]:
    prompt, words = request["messages"][0]["content"], re.findall(r"[\w'ʻ]+", request["vars"]["query"])

    def says(keywords: list[str]) -> bool:
        return any(_is_meant(word, key, "type loosely" in prompt) for word in words for key in keywords)

    def call(name: str, **arguments: Any) -> dict[str, Any]:
        return {"name": name, "arguments": arguments}

    cues = {cue for cue, keywords in CUES.items() if says(keywords)}
    options = {"exclude": True} if "exclude" in cues else {}
    plan = [
        call("filter", column=c, value=v, **options) for (c, v), keywords in VALUES.items() if says(keywords)
    ]
    column = next((name for name in ("revenue", "units") if name in cues), None)
    function = next((name for name in ("average", "count", "sum") if name in cues), None)
    if "top" in cues and column and "use top" in prompt:
        plan.append(call("top", column=column))
    elif "top" in cues and column:
        plan.append(call("aggregate", function="max", column=column))
    elif function == "count":
        plan.append(call("aggregate", function="count", column="city"))
    elif function and column:
        plan.append(call("aggregate", function=function, column=column))
    elif not plan:
        return {"question": "Which figure do you mean: units or revenue?"}
    return {"plan": plan}
