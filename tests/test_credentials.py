import pytest
from hypothesis import given
from hypothesis import strategies as st

from kge.io import credentials


@pytest.mark.parametrize(
    "table",
    [
        {"url": "https://example.org/search?q={query}&hl={language}&count=10&format=json"},
        {"base_url": "https://example.org/v1?api-version=2024-10-21"},
        {"extra_body": {"reasoning_effort": "minimal", "max_tokens": 9, "stop": ["<|im_end|>"]}},
        {"model": "nllb-200-distilled-600M", "api_key_env": "MY_KEY"},
    ],
)
def test_ordinary_settings_are_stored_as_they_are(table):
    assert credentials.replace_with_references(table) == table


@given(
    st.one_of(
        st.tuples(st.sampled_from(["key", "apiKey", "X-Auth-Token", "sig"]), st.just("hunter")),
        st.tuples(st.text("abc_", min_size=1), st.text("09az%", min_size=5).map("sk-".__add__)),
    )
)
def test_secret_is_replaced_wherever_its_name_or_form_identifies_it(name_and_secret):
    name, secret = name_and_secret
    table = {"url": f"http://host/?a=b&{name}={secret}&c", "extra_body": {"x": [{name: secret}]}}
    masked_table = credentials.replace_with_checksums(table)
    assert secret not in f"{masked_table} {credentials.replace_with_references(table)}"
    assert credentials.replace_with_checksums(masked_table) == masked_table


def test_only_kge_secret_variables_are_expanded(monkeypatch):
    monkeypatch.setenv("KGE_SECRET_A", "value")
    assert credentials.expand_references(["${KGE_SECRET_A} ${HOME}"]) == ["value ${HOME}"]
