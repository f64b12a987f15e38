"""`capture`. The person is a second Playwright, which acts through Chromium's debugging port."""

import signal

import pytest
import yaml
from harness import finish, free_port, http_server, wait_for

from test_agent.tools.browser.snapshot import SELECTOR_OF
from test_agent.web.server import is_open

LOGIN = b"""<form method=post action=/in><input name=user><input type=password id=field-80413 name=pass>
<button>Log in</button></form>
<script>onkeydown = ({ key }) => { for (const end = Date.now() + 200; key == "Enter" && Date.now() < end;); }
</script>"""
HOME = b"""<form action=/saved><select name=rig><option>Sail<option>Motor</select>
<label><input type=checkbox name=moored> Moored</label><textarea name=words></textarea>
<div id=bar><button type=button><b>Save</b> draft</button><button><span>Publish "it"</span></button></div></form>"""
NOTICED = 3000  # ms. Nothing shows that `capture` has seen a move before it ends, and a person is slow.


def answer(request):
    if request.path == "/in":
        right = request.body == b"user=ada&pass=corr3ct+horse"
        request.reply(b"", 302, {"Location": "/home" if right else "/"})
    else:
        page = {"/": LOGIN, "/home": HOME, "/other": b"Other"}.get(request.path, b"<p>" + request.path.encode())
        request.reply(page, headers={"Content-Type": "text/html"})


def capturing(suite, browser, url):
    port = free_port()
    suite.with_chromium(args=["--headless", f"--remote-debugging-port={port}"])
    process = suite.start("capture", url, "--name", "demo")
    wait_for(lambda: is_open("127.0.0.1", port))
    person = browser.browser_type.connect_over_cdp(f"http://127.0.0.1:{port}")

    def page():
        person.new_browser_cdp_session().send("Browser.getVersion")  # lets this Playwright hear its events
        return next((p for context in person.contexts for p in context.pages if p.url.startswith(url)), None)

    return process, wait_for(page)


def test_a_draft_with_one_assertion_added_replays(suite, browser):
    with http_server(answer) as server:
        process, page = capturing(suite, browser, server.url)
        page.click("[name=user]")
        page.keyboard.type("adx")
        page.keyboard.press("Backspace")
        page.keyboard.type("a")
        page.keyboard.press("Tab")
        page.keyboard.type("corr3ct horse\n")
        page.wait_for_url("**/home")
        page.goto(f"{server.url}/other")
        page.wait_for_timeout(NOTICED)
        page.go_back()
        page.wait_for_timeout(NOTICED)
        page.select_option("select", "Motor")
        page.click("text=Moored")
        page.fill("textarea", "{{x}}")
        page.click("span")
        page.wait_for_url("**/saved?*")
        page.close()
        finish(process).expect(0, "WROTE: drills/demo.yaml, with 9 steps", "Set TEST_AGENT_CREDENTIAL_PASS")
        text = suite.read("drills/demo.yaml")
        assert not [word for word in ("corr3ct", "80413", "mode", "record", "narration", "nth-") if word in text]
        assert yaml.safe_load(text)["parameters"][0]["pass"] == "{{CREDENTIAL:pass}}"
        suite.with_chromium()
        suite.run().expect(2, "this drill has no assertion")
        suite.write(
            "drills/demo.yaml",
            text + "    assert: { type: element_exists, expected: 'rig=Motor&moored=on&words=%7B%7Bx' }\n",
        )
        suite.run(env={"TEST_AGENT_CREDENTIAL_PASS": "corr3ct horse"}).expect(0, "PASS: drill/demo/1")
        suite.run("capture", server.url, "--name", "demo").expect(2, "drills/demo.yaml exists already")


def test_ctrl_c_writes_the_draft_into_the_suite_with_that_origin(suite, browser):
    with http_server(answer) as server:
        suite.drill_suite("shop", base_url=server.url.replace("127.0.0.1", "localhost"))
        suite.env["SHOP_TOKEN"] = "plain-t0ken"
        process, page = capturing(suite, browser, server.url)
        page.fill("[name=user]", "plain-t0ken")
        page.click("button")
        wait_for(lambda: len(server.seen) > 2)
        page.wait_for_timeout(NOTICED)
        process.send_signal(signal.SIGINT)
        finish(process).expect(130, "with 3 steps")
    draft = yaml.safe_load(suite.read("drills/demo.yaml"))
    assert draft["suite"] == "shop"
    assert [list(node["args"].values())[1] for node in draft["nodes"]] == [
        "/",
        'input[name="user"]',
        'button:text-is("Log in")',
    ]
    assert "t0ken" not in suite.read("drills/demo.yaml")


@pytest.mark.parametrize(
    ("html", "selector"),
    [
        ("<ul><li it><b>up.txt</b> <i>2 min ago</i></ul>", 'li:has-text("up.txt")'),
        (
            "<table><tr><td>7<td>Tern<td><button it>Delete</button></table>",
            'tr:has-text("Tern") button:text-is("Delete")',
        ),
        (
            "<div class=card data-id=1>Ebb <a>✎</a></div><div class=card data-id=2>Tide <a it>✎</a></div>",
            'div.card:has-text("Tide") a:text-is("✎")',
        ),
        ("<ul><li><a it href=/a>Boats</a><li><a href=/b>Crew</a></ul>", 'a:text-is("Boats")'),
        ("<button it data-testid=item-4711 title=Pin></button>", 'button[title="Pin"]'),
        ("<input it id=step-2><input id=step-3>", "#step-2"),
    ],
)
def test_a_selector_names_a_row_by_its_words_and_holds_no_generated_id(browser, html, selector):
    with browser.new_page() as page:
        page.set_content(html)
        assert page.locator("[it]").evaluate(SELECTOR_OF.read_text()) == selector
        assert page.locator(selector).get_attribute("it") == ""
