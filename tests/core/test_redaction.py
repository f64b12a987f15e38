import pytest

from test_agent.core.redaction import Secrets, passwords_in

KEY = "AIzaSyExampleExampleExample0123456789"


def test_no_secret_reaches_the_terminal_or_a_file(suite):
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.settings('[agent]\nenv = { SHOP_TOKEN = "tok-5521" }')
    suite.fake_agent("""
        from urllib.parse import quote
        key, password = os.environ["GEMINI_API_KEY"], os.environ["LP_PASSWORD"]
        for stream in sys.stdout, sys.stderr:
            print(key, os.environ["SHOP_TOKEN"], flag("--http-proxy"), file=stream)
            print(password, json.dumps(password), quote(password), file=stream)
            print(key[:9] + "\\x1b[0m" + key[9:], file=stream)
            print("x" * 385 + key, file=stream)
        usage()
    """)
    env = {"GEMINI_API_KEY": KEY, "LP_PASSWORD": 'swörd"fish', "LP_HTTP_PROXY": "http://ada:p%40ss99@127.0.0.1:1"}
    ran = suite.run(env=env).expect(1, "| *** *** http://ada:***@127.0.0.1:1", '| *** "***" ***')
    for fragment in (KEY[:8], KEY[-8:], "tok-5521", "fish", "ss99"):
        assert fragment not in str(ran) + suite.everything_written()


def test_checks_see_the_real_text(suite):
    suite.write("cases/a.tsv", "Say it\thunter22\n")
    suite.fake_agent('print(os.environ["LP_PASSWORD"]); usage()')
    suite.run(env={"LP_PASSWORD": "hunter22"}).expect(0)
    assert "hunter22" not in suite.everything_written()


def test_a_name_that_only_mentions_a_token_is_no_secret(suite):
    suite.replay("a", "return [1000]")
    suite.run("update-golden", env={"LP_TOKEN_LIMIT": "1000"}).expect(0, "|   1000")


@pytest.mark.parametrize("padding", [0, 150])
def test_a_result_with_a_secret_never_becomes_a_golden(suite, padding):
    suite.write("fixtures/a.html", "<input id=pw>")
    fill = f'page.fill("#pw", "$LP_PASSWORD"); return ["x".repeat({padding}) + page.evaluate("pw.value")]'
    suite.replay("a", suite.visit("a.html") + fill, '["old"]')
    suite.env["LP_PASSWORD"] = KEY
    shown = str(suite.run().expect(1, "***"))
    shown += str(suite.run("update-golden", "--force").expect(1, "contains a secret"))
    shown += str(suite.run("update-golden", "--force", "--from", suite.last_run, env={"LP_PASSWORD": ""}).expect(1))
    assert suite.read("golden/a.json") == '["old"]'
    assert KEY[:6] not in shown + suite.everything_written()


def test_awkward_secrets(suite):
    suite.replay("a", "return 1", "1")
    ran = suite.run(env={"LP_PASSWORD": "passed", "LP_PIN_KEY": "123"})
    ran.expect(0, "SUMMARY: 1 passed, 0 failed", "warning: LP_PIN_KEY is too short to be masked")


@pytest.mark.parametrize("kept", [4, 30, 150])
def test_the_start_of_a_secret_that_another_program_cut_short(kept):
    secret = KEY * 5
    secrets = Secrets([secret])
    assert secrets.redact(f'a {secret[:kept]}... b "{secret[:kept]}"… c') == 'a ***... b "***"… c'
    assert secrets.redact(f"{secret[:4]} is a word...") == f"{secret[:4]} is a word..."


def test_a_secret_that_was_cut_just_before_a_dot_of_its_own():
    assert Secrets(["header.payload"]).redact("header...") == "***..."


def test_only_a_query_key_that_says_so_is_a_secret():
    url = "https://a.invalid/?sortkey=created_at&apikey=first-one&access_token=second-one&key=short"
    assert set(passwords_in([url])) == {"first-one", "second-one"}


def test_a_browsers_form_and_a_templates_escapes_are_spellings_too():
    secrets = Secrets(["it's~a*(word)"])
    assert secrets.redact("it%27s%7Ea*%28word%29 it&#x27;s~a*(word) it&#39;s~a*(word)") == "*** *** ***"
    assert Secrets(['a "b&c" é']).redact("/x/a%20%22b&c%22+%c3%A9/") == "/x/***/"


def test_kept_data_that_only_ends_like_the_start_of_a_secret_is_unchanged():
    secrets = Secrets(["postgres"])
    assert secrets.redact("Read the full post... postgres", cut=None) == "Read the full post... ***"
    assert not secrets.found_in("Read the full post...")
