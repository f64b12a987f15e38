import json
import shutil
import sys

import pytest
from harness import free_port, http_server

from test_agent.core.settings import DUMMY_KEY


@pytest.mark.parametrize("variable", ["LPD", "LPD_PATH"])
def test_a_bad_binary_is_never_replaced_by_the_default(suite, variable):
    suite.replay("a", "return 1", "1")
    text = suite.write("not-a-program", "words")
    suite.run(env={variable: "/no/such/file"}).expect(2, f"{variable}=/no/such/file does not exist")
    suite.run(env={variable: str(text)}).expect(2, "is not an executable file")
    text.chmod(0o755)
    suite.run(env={variable: str(text)}).expect(2, "cannot start")
    suite.run(env={variable: shutil.which("false")}).expect(2, "must name a Lightpanda binary")
    suite.run(env={variable: ""}).expect(0)


def test_a_build_at_the_top_of_the_checkout_is_the_default(suite):
    suite.replay("a", "return 1", "2")
    suite.fake_agent("print(2)", version="1.0.0-dev.7+abc")
    built = suite.outside / "zig-out/bin/lightpanda"
    built.parent.mkdir(parents=True)
    shutil.move(suite.env.pop("LPD"), built)
    suite.run().expect(1)
    (suite.outside / ".git").mkdir()
    suite.run().expect(0, f"Testing Lightpanda 1.0.0-dev.7+abc ({built})")
    assert suite.report["agent"]["binary"] == str(built)
    assert json.loads(suite.notes("started")[0]) == ["agent", str(suite.root / "scripts/a.js")]  # no newer flag


def test_without_the_wheel_it_asks_for_lpd(suite):
    suite.replay("a", "return 1", "1")
    hide = "import sys; sys.modules['lightpanda'] = None; del sys.argv[0]; from test_agent.__main__ import main; main()"
    suite.run(prefix=[sys.executable, "-c", hide]).expect(2, "Set LPD")


def test_the_agent_gets_an_allow_list_and_replays_get_no_key(suite):
    suite.write("cases/a.task", "Do it")
    suite.write("cases/a.jq", "true")
    suite.settings('[agent]\nenv = { SHOP = "x" }')
    suite.fake_agent("""
        note("env", json.dumps({**os.environ, "cwd": os.listdir()}))
        if flag("--save"): open(flag("--save"), "w").write("goto(); extract()")
        print(1); usage()
    """)
    ours = {"LP_HTTP_PROXY": "http://p:1", "LP_MODEL": "m", "ANTHROPIC_API_KEY": "other", "AWS": "x", "ALL_PROXY": "x"}
    suite.run(env={"LP_USER": "ada", **ours}).expect(0)
    saving, replaying = map(json.loads, suite.notes("env"))
    assert saving["GEMINI_API_KEY"] == DUMMY_KEY
    assert saving["cwd"] == []
    assert "a-key-for-tests" not in [*saving.values(), *replaying.values()]
    assert "GEMINI_API_KEY" not in replaying
    for env in (saving, replaying):
        assert (env["LP_USER"], env["SHOP"], env["LIGHTPANDA_DISABLE_TELEMETRY"]) == ("ada", "x", "true")
        assert not ours.keys() & env.keys()
    assert list((suite.outside / "tmp").iterdir()) == []


def test_the_machines_proxy_is_not_used(suite):
    suite.write("fixtures/a.html", "<h1>Oslo</h1>")
    suite.replay("a", suite.visit("a.html") + 'return page.extract({h: "h1"})', '{"h": "Oslo"}')
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    dead = dict.fromkeys(["http_proxy", "HTTP_PROXY", "ALL_PROXY", "LP_HTTP_PROXY"], f"http://127.0.0.1:{free_port()}")
    with suite.model([{"tool": "markdown", "args": {"url": f"{suite.url}/a.html"}}, {"text": {"$extract": "Os.."}}]):
        suite.run(env=dead).expect(0, "SUMMARY: 2 passed")


def test_public_sites_go_through_the_proxy_when_saving_and_replaying(suite):
    url = "http://shop.invalid/"
    suite.write("cases/a.task", "Read the shop")
    suite.write("cases/a.jq", '.h == "Shop"')
    script = f'const page = new Page(); await page.goto("{url}"); return page.extract({{h: "h1"}})'
    with (
        http_server(lambda request: request.reply(b"<h1>Shop</h1>", headers={"Content-Type": "text/html"})) as proxy,
        suite.model([{"tool": "goto", "args": {"url": url}}, {"text": "ok"}, {"text": script}]),
    ):
        suite.run(env={"LP_HTTP_PROXY": f"http://ada:hunter2@127.0.0.1:{proxy.server_port}"}).expect(0)
    seen = [(request.path, request.headers["Proxy-Authorization"]) for request in proxy.seen]
    assert seen == [(url, "Basic YWRhOmh1bnRlcjI=")] * 2
