from mcp_gateway.hosting.keys import DerivedKeys

KEYS = DerivedKeys(b"fake-secret")


def test_a_sealed_value_opens_only_with_its_keys_under_its_name_and_unchanged():
    sealed = KEYS.of("alice").seal("name", b"value")
    assert DerivedKeys(b"fake-secret").of("alice").open("name", sealed) == b"value"
    assert KEYS.of("alice").open("other", sealed) is None
    assert KEYS.of("bob").open("name", sealed) is None
    for at in range(len(sealed)):
        changed = sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :]
        assert KEYS.of("alice").open("name", changed) is None
        assert KEYS.of("alice").open("name", sealed[:at]) is None


def test_words_cannot_be_regrouped_to_give_the_same_tag():
    assert (
        len({KEYS.tag("a", "bc"), KEYS.tag("ab", "c"), KEYS.tag("abc"), KEYS.tag('a", "bc')}) == 4
    )
