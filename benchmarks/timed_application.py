"""An application that answers with the median seconds of its model calls, direct and through the proxy."""

import http.client
import json
import os
import statistics
import sys
import time
from urllib.parse import urlsplit

CALLS = 200


def median_seconds(base_url: str) -> float:
    url, times = urlsplit(base_url), []
    server = http.client.HTTPConnection(url.netloc)
    for n in range(CALLS):
        messages = [{"role": "system", "content": "word " * 400}, {"role": "user", "content": f"call {n}"}]
        body, began = json.dumps({"model": "0ms", "messages": messages}).encode(), time.perf_counter()
        server.request("POST", f"{url.path}/chat/completions", body, {"content-type": "application/json"})
        json.load(server.getresponse())["choices"]
        times.append(time.perf_counter() - began)
    return statistics.median(times)


if __name__ == "__main__":
    print([median_seconds(url) for url in (sys.argv[1], os.environ["OPENAI_BASE_URL"])])
