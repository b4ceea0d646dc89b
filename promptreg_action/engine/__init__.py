"""Stage 3: answers to requests, from the cache or a provider."""
