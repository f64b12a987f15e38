"""A secret is masked however it is escaped or split, and innocent text is left alone."""

import html
import json
import re
import shlex
import string
import subprocess
from urllib.parse import quote, quote_plus

import pytest
from harness import require_program
from hypothesis import example, given
from hypothesis import strategies as st

from test_agent.core.credentials import Credential
from test_agent.core.redaction import Secrets
from test_agent.core.text import one_line, plain

PEM = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nb3F1aWV0LXdhdGVyLXJ1bnMtZGVlcA09\nQz==\n"
PEM += "-----END PRIVATE KEY-----"


def inside_json(text, **options):
    return json.dumps(text, **options)[1:-1]


ENCODERS = {
    "json": inside_json,
    "json-unicode": lambda text: inside_json(text, ensure_ascii=False),
    "go": lambda text: re.sub("[&<>]", lambda found: f"\\u{ord(found[0]):04x}", inside_json(text)),
    "dotnet": lambda text: re.sub("[&<>'+`]", lambda found: f"\\u{ord(found[0]):04X}", inside_json(text)),
    "php": lambda text: inside_json(text).replace("/", "\\/"),
    "python": lambda text: repr(text)[1:-1],
    "python-ascii": lambda text: ascii(text)[1:-1],
    "python-bytes": lambda text: repr(text.encode())[2:-1],
    "url": lambda text: quote(text, safe=""),
    "url-path": lambda text: quote(text, safe="/!'()*&"),
    "form": quote_plus,
    "html": html.escape,
    "html-decimal": lambda text: re.sub("[^\\w\n]", lambda found: f"&#{ord(found[0])};", text),
    "html-every-letter": lambda text: "".join(f"&#x{ord(character):X};" for character in text),
    "markdown": lambda text: re.sub(r"[\\`*_\[\]()#+.!-]", r"\\\g<0>", text),
}
QUOTERS = {
    "shlex": shlex.quote,
    "xtrace": lambda text: "'" + text.replace("'", "'\\''") + "'",
    "sql": lambda text: "'" + text.replace("'", "''") + "'",
    "csv": lambda text: '"' + text.replace('"', '""') + '"',
}
# Each secret has this at both ends, which no encoder's own output holds.
CORE = "ZQJ"
middles = st.text(string.punctuation + " aA0nux41é€😀", min_size=1, max_size=12)
passwords = middles.map(lambda middle: f"{CORE}{middle}{CORE}")
encoders = st.lists(st.sampled_from(list(ENCODERS)), max_size=3)


def encoded(text, names):
    for name in names:
        text = ENCODERS[name](text)
    return text


@given(passwords, encoders)
@example("a&b/ZQJ", ["go", "php", "url"])
@example("ZQJ\\%41", ["go"])
def test_a_secret_under_layers_of_escapes_is_masked_and_nothing_around_it(secret, names):
    secrets, text = Secrets([secret]), f"before {encoded(secret, names)} after"
    assert secrets.redact(text) == "before *** after"
    assert secrets.found_in(text) and not secrets.found_in(secrets.redact(text))


@given(passwords, st.sampled_from(list(QUOTERS)), st.lists(st.sampled_from(["json", "go", "url"]), max_size=1))
def test_a_quoted_secret_is_masked(secret, quoter, names):
    assert CORE not in Secrets([secret]).redact(encoded(QUOTERS[quoter](secret), names))


@given(passwords, st.integers(1, 3))
def test_json_stays_json(secret, depth):
    text = secret
    for _ in range(depth):
        text = json.dumps({"a": text})
    text = Secrets([secret]).redact(text)
    for _ in range(depth):
        text = json.loads(text)["a"]
    assert text == "***"


CODES = ["\x1b[0m", "\x1b[1;31m\x1b[K", "\x1b(B\x1b[m", "\x1b]8;;http://a\x07", "\0", "\u200b", "\r"]


@given(st.lists(st.tuples(st.integers(1, 14), st.sampled_from(CODES)), max_size=4), st.sampled_from([[], ["json"]]))
def test_control_codes_within_a_secret(codes, names):
    text = secret = "tide-&-time-4821"
    for at, code in sorted(codes, reverse=True):
        text = text[:at] + code + text[at:]
    assert Secrets([secret]).redact(f"<{encoded(text, names)}>") == "<***>"


@given(
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["{}", "  {}", "app-1 | {}", "\x1b[36mweb |\x1b[0m {}", '{{"log":"{}\\n","stream":"out"}}']),
    st.sampled_from([str, plain, inside_json]),
)
def test_every_line_of_a_key_is_masked(own_end, printed_end, form, then):
    text = then(printed_end.join(form.format(line) for line in PEM.split("\n")))
    masked = Secrets([PEM.replace("\n", own_end)]).redact(text)
    assert [line for line in PEM.split("\n") if line in masked] == []


def test_a_key_with_other_line_ends_is_still_the_whole_key():
    assert Secrets([PEM]).redact(PEM.replace("\n", "\r\n"), "{{KEY}}", parts=False) == "{{KEY}}"
    assert Secrets([PEM.replace("\n", "\r\n")]).redact(PEM, "{{KEY}}", parts=False) == "{{KEY}}"
    assert Secrets([PEM]).redact(one_line(PEM)) == "*** *** *** *** ***"
    line = PEM.split("\n")[2]
    assert (Secrets([PEM]).redact(line), Secrets([PEM]).redact(line, parts=False)) == ("***", line)


@pytest.mark.parametrize("line", ["{}\n", "app-1 | {}\n", "{}  \n", "│ {}   │\n", "{}\\\n", '{{"log":"{}"}}\n'])
@given(first=st.integers(1, 23), width=st.integers(4, 30))
def test_a_long_secret_that_a_log_wraps(first, width, line):
    secret = "sk-live-Zq81JxW47bYtKd05"
    pieces = [secret[:first], *re.findall(f".{{1,{width}}}", secret[first:])]
    masked = Secrets([secret]).redact("".join(map(line.format, pieces)))
    assert masked == line.format("***") * len(pieces)


@pytest.mark.parametrize("script", ['set -x; : "$1"', 'printf %q "$1"', 'echo "${1@Q}"', "v=$1; declare -p v"])
@pytest.mark.parametrize("secret", ["ZQJ it's $a \"ZQJ", "'ZQJ'", "ZQJ\té'ZQJ"])
def test_what_bash_prints(script, secret):
    command = [require_program("bash"), "-c", script, "bash", secret]
    printed = subprocess.run(command, env={}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False).stdout
    assert CORE not in Secrets([secret]).redact(printed.decode())


@given(st.text(string.printable + "é…\x1b", max_size=80), st.lists(passwords, max_size=3))
def test_text_without_a_secret_is_unchanged(text, values):
    secrets = Secrets([*values, PEM])
    assert secrets.redact(text.replace(CORE, ""), cut=None) == text.replace(CORE, "")


CONFIG = "[default]\nkind: Config\nregion = us-east-1\nverify: true\npassword: tide\napi: Zq81JxW47bYtKd05"
ACCOUNT = json.dumps({"type": "service_account", "private_key": PEM, "on": True, "off": None}, indent=2)


@pytest.mark.parametrize("as_credential", [False, True])
@pytest.mark.parametrize(
    ("secret", "innocent", "distinctive"),
    [
        (PEM, "A key starts with\n-----BEGIN PRIVATE KEY-----\n…\n-----END PRIVATE KEY-----", PEM.split("\n")[1]),
        (CONFIG, "[default]\nThe Config is true in us-east-1", "tide"),
        (CONFIG, "kind: Config", "Zq81JxW47bYtKd05"),
        (ACCOUNT, '{\n  "type": "service_account", true null\n-----BEGIN PRIVATE KEY-----}', PEM.split("\n")[2]),
        ('{"user": "admin", "card": {"pin": 48213}}', "admin card", "48213"),
    ],
)
def test_a_common_part_is_no_secret_and_a_distinctive_one_is(secret, innocent, distinctive, as_credential):
    secrets = Secrets(Credential("A", secret).secrets() if as_credential else [secret])
    assert not secrets.found_in(innocent)
    assert secrets.redact(f"a {distinctive} b") == "a *** b"


@pytest.mark.parametrize(
    ("name", "value", "is_masked"),
    [
        ("project_id", "harbour-prod-2024", False),
        ("project_id", "harbourprod2024", False),
        ("client_email", "bot1@harbour.iam.gserviceaccount.com", False),
        ("domain", "shop24.example.com", False),
        ("model", "claude-sonnet-4-5", False),
        ("expires_at", "2026-01-01T00:00:00Z", False),
        ("expires", "1767225600123", False),
        ("key", "dark", False),
        ("key", "tide-and-time", True),
        ("value", "abcDEF123456789", True),
        ("session_id", "3f2b8c1e-9a4d-4e7b-8c21-5d6f7a8b9c0d", True),
    ],
)
def test_a_field_of_a_json_secret(name, value, is_masked):
    assert Secrets([json.dumps({name: value, "password": "ebb-tide"})]).found_in(f"a {value} b") == is_masked


@given(
    st.one_of(passwords, st.integers(1000, 10**30), st.just(4821.25)),
    st.lists(
        st.sampled_from([lambda v: [v], lambda v: {"a": v}, lambda v: {"a": json.dumps([v])}]), min_size=1, max_size=3
    ),
)
def test_a_value_of_any_type_at_any_depth_of_a_credential(value, wrappers):
    whole = value
    for wrap in wrappers:
        whole = wrap(whole)
    secrets = Secrets(Credential("A", json.dumps(whole)).secrets())
    assert secrets.redact(f"got {value}.") == "got ***."


@pytest.mark.parametrize("at", range(0, 400, 19))
def test_a_secret_across_two_blocks(at):
    lines = "".join(f"app | {line}\n" for line in PEM.split("\n")) + inside_json('a&b\n"c')
    secrets, text = Secrets([PEM, 'a&b\n"c']), lines + "." * ((1 << 16) - at) + lines
    size = len(text) - at // 2
    assert "".join(secrets.redact_blocks([text[:size], text[size:]])) == secrets.redact(text)
