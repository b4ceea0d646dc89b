"""The quick way to a cache key gives the key that released versions stored."""

from hypothesis import given, settings
from hypothesis import strategies as st

from promptreg_action.digest import digest
from promptreg_action.engine.keys import CHUNK, KeyHasher

LONG = 'A "rule" \N{GRINNING FACE} \u00e9\\\n' * CHUNK
texts = st.builds(
    lambda head, size, tail: head + LONG[:size] + tail,
    st.text(max_size=1),
    st.integers(0, 5 * CHUNK),
    st.text(),
)
messages = st.lists(
    st.fixed_dictionaries({"content": texts | st.none(), "role": st.just("user")}), max_size=3
)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(messages, st.integers(0, 1)), min_size=2, max_size=5))
def test_key_equals_the_plain_digest_whatever_came_before(requests):
    hasher = KeyHasher()
    for own, sample in [*requests, *requests]:
        assert hasher.key("model", own, None, sample) == digest(["model", own, None, sample])
