"""Probes in the real Node and `@playwright/test`: the command, the kind and the tool."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from base64 import b64encode

import psutil
import pytest
from harness import (
    COMMAND,
    REPOSITORY,
    call,
    finish,
    http_server,
    passes,
    require_program,
    sealed,
    sh,
    skip_or_fail,
    step,
    wait_for,
)

from test_agent.tools.probe.node import VERSION

EXAMPLE = REPOSITORY / "examples/probes"
WALL = "<title>One moment</title><h1>Verify you are human</h1>"
STATUS, NOT_JSON, EXPECTATION = "http_4xx_or_5xx_detected", "json_parse_failure_detected", "assertion_received_false"
EMPTY, NO_RESULTS, BOT = "empty_collection_detected", "no_results_detected", "bot_challenge_detected"


def spec(body, fixtures="request"):
    head = 'import { test, expect } from "@playwright/test";\n'
    head += "const out = (it: unknown) => console.log(JSON.stringify(it));"
    return f'{head}\ntest("it", async ({{ {fixtures} }}) => {{\n{body}\n}});\n'


@pytest.fixture(autouse=True)
def node(suite):
    require_program("node")
    if not (EXAMPLE / "node_modules").is_dir():
        skip_or_fail("run `npm install` in examples/probes")
    (suite.root / "node_modules").symlink_to(EXAMPLE / "node_modules")
    suite.env["XDG_CACHE_HOME"] = str(suite.outside / "cache")
    suite.with_chromium()
    suite.write("fixtures/rows.json", '[{"status": 404, "title": "No results: a CAPTCHA, Received: false"}]')


def probe(suite, *codes, flags=(), **options):
    ran = suite.run("probe", *(suite.write(f"p{n}.ts", code) for n, code in enumerate(codes)), *flags, **options)
    assert ran.out, str(ran)
    return ran, json.loads(ran.out)


def test_each_warning_and_a_near_miss_that_must_not_raise_it(suite):
    suite.write("fixtures/wall.html", WALL)
    suite.write(
        "fixtures/drawn.html", f"<body><script>document.write(atob('{b64encode(WALL.encode()).decode()}'))</script>"
    )
    suite.write(
        "fixtures/about.html",
        "<article><h1>Verify you are human</h1>On CAPTCHAs.</article><img src=no.png><iframe src=no></iframe>",
    )
    at, busy = suite.url, "setTimeout(() => { for (const end = Date.now() + 5000; Date.now() < end; ); })"
    near_misses = f"""
        const rows = await (await request.get("{at}/rows.json")).json();
        try {{ JSON.parse("not a response") }} catch {{}}
        await page.goto("{at}/about.html");
        let looks = 0;
        await expect.poll(() => ++looks, {{ intervals: [1] }}).toBe(2);
        await expect(async () => expect(++looks).toBe(4)).toPass({{ intervals: [1] }});
        console.log("0 results, 500 errors"); out({{ rows, errors: [], error_count: 0 }});"""
    table = [
        (spec(near_misses, "request, page"), []),
        (spec(f'await request.get("{at}/gone"); out({{ items: [], source: "x" }})'), [STATUS, EMPTY]),
        (spec(f'await page.goto("{at}/gone"); await page.goto("{at}/drawn.html"); out([1])', "page"), [STATUS, BOT]),
        (spec(f'await (await request.get("{at}/wall.html")).json().catch(() => 0); out([1])'), [NOT_JSON, BOT]),
        (
            spec(f'try {{ JSON.parse(await (await fetch("{at}/about.html")).text()) }} catch {{}}'),
            [NOT_JSON, NO_RESULTS],
        ),
        (spec("try { expect(1).toBe(2) } catch {}; console.log({ total: 0, page: 1 })"), [NO_RESULTS, EXPECTATION]),
        (spec(f'await page.goto("{at}/drawn.html"); await page.evaluate("{busy}"); out([1])', "page"), [BOT]),
    ]
    ran, results = probe(suite, *(code for code, _ in table))
    assert [result["warnings"] for result in results] == [warnings for _, warnings in table], ran
    assert [(r["execution_ok"], r["data_ok"], r["ok"]) for r in results] == [(True, True, True)] + [
        (True, False, False)
    ] * 6
    assert (ran.code, results[1]["stdout"]) == (1, '{"items":[],"source":"x"}\n')
    assert "class B" in results[1]["next"] and "Do not try to get past" in results[2]["next"]


def test_a_mistake_in_the_code_is_no_setup_error(suite):
    codes = (spec("const = ;"), spec("out([1]); expect(1).toBe(2)"), spec("test.skip()"), f'import "nope";\n{spec("")}')
    ran, results = probe(suite, *codes)
    assert (ran.code, {(r["execution_ok"], r["setup_error"]) for r in results}) == (1, {(False, False)})
    said = ["SyntaxError", "Expected: 2", "No test ran", "Cannot find module 'nope'"]
    assert [text for text, result in zip(said, results, strict=True) if text not in result["stderr"]] == []
    assert results[1]["warnings"] == [EXPECTATION]


def test_ways_to_look_good_without_a_good_result(suite):
    suite.write("fixtures/wall.html", f"<script>/*{'x' * 600_000}*/</script>{WALL}")
    suite.write("fixtures/frame.html", "<iframe src=wall.html></iframe>")
    at, good = suite.url, spec("out([1])")
    table = [
        (spec('console.log("opts", [1]); console.log("Found none", "[]")'), [NO_RESULTS], ""),
        (spec("const all = `*/*`; out({ items: [], html: 'x'.repeat(5e6) })"), [EMPTY], ""),
        (spec(f'await page.goto("{at}/frame.html"); await page.close(); out([1])', "page"), [BOT], ""),
        (
            spec(
                f'try {{ JSON.parse(`${{await (await request.get("{at}/wall.html")).body()}}`) }} catch {{}} out([1])'
            ),
            [NOT_JSON, BOT],
            "",
        ),
        (spec('await test.step("poll it", () => { try { expect(1).toBe(2) } catch {} }); out([1])'), [EXPECTATION], ""),
        (spec('console.log("query:", JSON.stringify({ port: 1 })); out(null)'), [EMPTY], ""),
        (spec("out({ port: 1 }); console.log({ items: [] })"), [EMPTY], ""),
        (good + 'test.skip("real", () => {})', [], "A probe is one test"),
        (spec("throw 1") + 'test.only("mine", () => out([1]))', [], "forbidOnly"),
        (spec("test.setTimeout(300); await new Promise(() => {})"), [], "its limit of 0.3 s"),
        ("const all = `*/*`;\n" + spec('await request.get("http://127.0.0.1:1/")'), [], "probe.spec.ts:5"),
        (
            spec('console.error("x".repeat(25000)); expect("a " + process.env.A_TOKEN).not.toContain("ain")'),
            None,
            "a ***",
        ),
    ]
    ran, results = probe(suite, *(code for code, _, _ in table), env={"A_TOKEN": "plain-t0ken-42"})
    for (code, warnings, said), result in zip(table, results, strict=True):
        assert not result["ok"] and said in result["stderr"] and warnings in (None, result["warnings"]), (code, result)
    assert ran.code == 1
    assert not any("t0ken" in path.read_text() for path in (suite.root / "large_tool_results").iterdir())


def test_a_last_page_that_hangs_cannot_be_judged(suite):
    # With the clock put forward, little of the probe's time seems left, and so the wait for the page is short.
    hang = "await page.evaluate('setTimeout(() => { for (;;); })'); await new Promise((go) => setTimeout(go, 500));"
    code = spec(f"{hang} const now = Date.now; Date.now = () => now() + 600_000; out([1])", "page")
    suite.write("scripts/hangs.spec.ts", code)
    suite.drill("hangs", step("run_playwright_code", ("exit_code", "1"), code=code, timeout=60))
    suite.run().expect(2, "about:blank could not be checked for a bot wall: it hung for 3 s")
    suite.expect_cases({"probe/hangs": "ERROR could not be judged", "drill/hangs": "ERROR could not be judged"})


def test_the_command_does_not_read_another_servers_pages(suite):
    with socket.create_server(("127.0.0.1", suite.port)):
        suite.run("probe", suite.write("a.ts", spec(f'await request.get("{suite.url}")'))).expect(2, "is in use")


def test_what_is_missing_or_broken_is_a_setup_error_and_is_not_retried(suite):
    def fails(code, remedy, **env):
        ran, result = probe(suite, code, env=env)
        assert (ran.code, result["setup_error"], remedy in result["stderr"]) == (2, True, True), result

    fails(spec("out([1])"), "node was not found; install Node.js", PATH="/gone")
    fails(
        spec("await page.goto('about:blank')", "page"), "TEST_AGENT_CHROMIUM names /gone", TEST_AGENT_CHROMIUM="/gone"
    )
    (suite.root / "node_modules").unlink()
    fails(spec("out([1])"), "run `test-agent probe --install`")
    suite.write("node_modules/@playwright/test/cli.js", "require('playwright')")
    fails(spec("out([1])"), "npm install --force")
    suite.write("scripts/a.spec.ts", spec("out([1])"))
    suite.run("--retries", "3").expect(2, "ERROR: probe/a could not be run", "npm install --force")
    assert len(suite.cases["probe/a"]["attempts"]) == 1
    assert not (suite.outside / "cache").exists()


def test_install_sets_up_a_copy_from_npms_cache(suite):
    assert VERSION in (EXAMPLE / "package.json").read_text()
    (suite.root / "node_modules").unlink()
    env = {**os.environ, **suite.env, "npm_config_offline": "true"}
    suite.run("probe", "--install", prefix=sealed(), env=env).expect(0, "Installed @playwright/test")
    suite.write("package.json", '{"type": "module"}')
    process = suite.start("probe", "-", "--save-as", "rows", stdin=subprocess.PIPE, env={"GEMINI_API_KEY": "some-key"})
    code = spec("out([Object.values(process.env).includes('some-' + 'key')], 'é')")
    assert json.loads(process.communicate(code)[0])["stdout"] == "[false]\n"
    assert suite.read("tests/rows.spec.ts") == code


def test_bad_input_is_refused_and_nothing_is_overwritten(suite):
    suite.write("tests/kept.spec.ts", "mine")
    for code, flags, message in (
        (" \n", (), "a.ts:1: is empty"),
        ("// test('a', () => {})\nconsole.log(/a/.test('a'))", (), "has no test"),
        (spec(""), ("--timeout", "601"), "from 1 to 600"),
        (spec(""), ("--timeout", "0"), "from 1 to 600"),
        (spec(""), ("--save-as", "../a"), "with no path"),
        (spec(""), ("--save-as", "kept"), "tests/kept.spec.ts exists, with other content"),
    ):
        assert not suite.run("probe", suite.write("a.ts", code), *flags).expect(2, message).out
    assert [path.read_text() for path in (suite.root / "tests").iterdir()] == ["mine"]


def left_behind(folder):
    return [
        p.info["name"]
        for p in psutil.process_iter(["name", "environ"])
        if (p.info["environ"] or {}).get("HOME") == folder
    ]


@pytest.mark.parametrize("ending", ["limit", "interrupt"])
def test_an_endless_loop_leaves_no_node_or_chromium(suite, ending):
    note = f'require("fs").writeFileSync("{suite.outside}/home", process.env.HOME)'
    loop = "while (true) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);"  # it never yields
    file = suite.write("a.ts", spec(f"await page.goto('about:blank'); out([1]); {note}; {loop}", "page"))
    process = suite.start("probe", file, "--timeout", "20" if ending == "limit" else "600")
    (home,) = wait_for(lambda: suite.notes("home"))
    assert len(left_behind(home)) > 2
    if ending == "interrupt":
        process.send_signal(signal.SIGINT)
    ran = finish(process).expect(1 if ending == "limit" else 130)
    assert (
        ending == "interrupt"
        or json.loads(ran.out).items() >= {"timed_out": True, "ok": False, "stdout": "[1]\n"}.items()
    )
    assert not left_behind(home) and not os.path.exists(home)


def test_50_mb_of_output_is_spilled_whole_and_redacted_with_memory_flat(suite):
    flood = spec("for (let n = 0; n < 50_000; n++) console.log('x'.repeat(985) + process.env.SHOP_TOKEN); out([])")
    measure = "import runpy, atexit; atexit.register(lambda: open('peak', 'w').write(open('/proc/self/status').read()))"
    prefix = [
        sys.executable,
        "-c",
        f"{measure}; import sys; sys.argv.pop(0); runpy.run_path({COMMAND!r}, run_name='__main__')",
    ]
    _, result = probe(suite, flood, prefix=prefix, env={"SHOP_TOKEN": "plain-t0ken-42"})
    (kept,) = (suite.root / "large_tool_results").iterdir()
    assert kept.name in result["stdout"] and len(result["stdout"]) < 20_000 and result["warnings"] == [EMPTY]
    assert kept.read_text() == ("x" * 985 + "***\n") * 50_000 + "[]\n"
    assert int(suite.read("peak").split("VmHWM:")[1].split()[0]) < 90_000  # kB


def test_colour_codes_do_not_hide_a_secret_from_the_mask(suite):
    split = "const text = process.env.SHOP_TOKEN!.replace('-', '\\x1b[31m-');"
    suite.write(
        "scripts/a.spec.ts", spec(f"{split} console.log(text); console.error(text.repeat(5000)); throw new Error(text)")
    )
    ran = suite.run(env={"SHOP_TOKEN": "pl-t0ken-42"}).expect(1, "***")
    assert "t0ken" not in str(ran) + suite.everything_written()


def waiting_for(count):
    barrier = threading.Barrier(count, timeout=100)
    return http_server(
        lambda request: request.reply([barrier.wait() + 1], headers={"Content-Type": "application/json"})
    )


def test_four_probes_that_wait_for_each_other_pass_together(suite):
    with waiting_for(4) as server:
        code = spec(f'out(await (await request.get("{server.url}", {{ timeout: 0 }})).json())')
        ran, results = probe(suite, *[code] * 4)
    assert (ran.code, sorted(result["stdout"] for result in results)) == (0, [f"[{n}]\n" for n in (1, 2, 3, 4)])


def test_the_example_passes_and_then_through_its_fallback_and_then_not_at_all(suite):
    (suite.root / "node_modules").unlink()
    suite.copy_example("probes")
    (suite.root / "fixtures/rows.json").unlink()
    assert suite.run("--sealed").expect(0).verdicts == {"probe/tides": "PASS"}
    (suite.root / "fixtures/api/tides.json").unlink()
    suite.run("--sealed").expect(0, "FLAKY: probe/tides", "through its fallback, scripts/tides-page.spec.ts", STATUS)
    suite.write("fixtures/tides.html", "<table><tr><td>04:12<td>1.9")
    suite.run("--sealed").expect(1, "breaks schemas/tides.jq", '"04:12"', "tides.json answered 404")
    assert len(suite.cases["probe/tides"]["attempts"]) == 2


def test_goldens_empty_results_frozen_sites_and_the_live_layer(suite):
    response = {"status": 200, "headers": [], "content": {"mimeType": "application/json", "text": "[7]"}}
    suite.write(
        "fixtures/a.har",
        json.dumps(
            {"log": {"entries": [{"request": {"method": "GET", "url": "https://harbour.test/"}, "response": response}]}}
        ),
    )
    suite.write("scripts/lib.ts", 'export const url: string = "https://harbour.test/";')
    both = "out([await (await request.get(url)).json(), await (await page.goto(url))!.json()])"
    suite.write("scripts/frozen.spec.ts", 'import { url } from "./lib";\n' + spec(both, "request, page"))
    suite.write("golden/frozen.json", "[[7], [8]]")
    suite.write("scripts/none.spec.ts", spec("out([])"))
    suite.write("scripts/public.spec.ts", spec('await request.get("http://public.test/"); out([1])'))
    suite.with_chromium('[case."probe/none"]\nallow_empty = true\n[case."probe/public"]\nlayer = "live"')
    ran = suite.run("deterministic").expect(1, ".[1][0]   8 → 7")
    assert ran.verdicts == {"probe/frozen": "FAIL", "probe/none": "PASS"}
    suite.run("update-golden", "--from", suite.last_run).expect(0, "wrote golden/frozen.json")

    def tunnel(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while request.rfile.readline().strip():
            pass
        request.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{WALL}".encode())

    with http_server(tunnel) as proxy:
        suite.run("live", env={"LP_HTTP_PROXY": proxy.url}).expect(1, f"FAIL: probe/public has {BOT}", "LP_HTTP_PROXY")


def test_nodes_own_fetch_sees_the_frozen_sites_and_the_fixtures(suite):
    def entry(path, status, body, **sent):
        request = {"method": "POST" if sent else "GET", "url": f"https://harbour.test/{path}", "postData": sent}
        headers = [{"name": "Location", "value": "/rows"}] * (status == 302)
        content = {"mimeType": "application/json", "text": body}
        return {"request": request, "response": {"status": status, "headers": headers, "content": content}}

    entries = [entry("old", 302, ""), entry("rows", 200, "[7]"), entry("ask", 204, "", text="q=tide")]
    suite.write("fixtures/a.har", json.dumps({"log": {"entries": entries}}))
    code = f"""
        const moved = await fetch("https://harbour.test/old");
        const unmoved = await fetch(new URL("https://harbour.test/old"), {{ redirect: "manual" }});
        const posted = await fetch("https://harbour.test/ask", {{ method: "POST", body: "q=tide" }});
        const aborted = await fetch(moved.url, {{ signal: AbortSignal.abort() }}).catch((error) => error.name);
        const [local] = await (await fetch("{suite.url}/rows.json")).json();
        out([await moved.json(), moved.url, unmoved.status, posted.status, aborted, local.status]);"""
    suite.write("scripts/frozen.spec.ts", spec(code))
    suite.write("golden/frozen.json", '[[7], "https://harbour.test/rows", 302, 204, "AbortError", 404]')
    suite.write("scripts/lacking.spec.ts", spec('await fetch("https://harbour.test/gone"); out([1])'))
    suite.run("--sealed").expect(1)
    suite.expect_cases({"probe/frozen": None, "probe/lacking": STATUS})


def test_the_tool_in_a_drill(suite):
    rows = spec('out(await (await request.get("/rows.json")).json())')
    good = step("run_playwright_code", ("jq", ".ok"), code=rows, save={"n": "$step.data[0].status"})
    suite.drill("good", good, sh("echo {{n}}", ("contains", "404")))
    suite.drill("empty", step("run_playwright_code", ("jq", ".execution_ok"), code=spec("out([])")))
    long = spec('console.log("x".repeat(15000) + "Oops" + "x".repeat(25000)); out([1])')
    claims = ("jq", ".ok and $step.data != []"), ("not_contains", "Oops")
    suite.drill("long", step("run_playwright_code", *claims, code=long))
    suite.run()
    cut = "ERROR could not be judged at step 1: the output has only the start and end of a stream that is over the"
    cut += " limit of 20,000"
    suite.expect_cases({"drill/good": None, "drill/empty": f"the probe has {EMPTY}", "drill/long": cut})
    assert "PASS: jq" in suite.everything_written()


def test_a_model_runs_them_side_by_side_and_is_refused_a_repeat_or_anything_after_a_setup_error(suite):
    def run(body, fixtures="request"):
        return call("run_playwright_code", code=spec(body, fixtures))

    def after(text, *calls):
        return {"expect": text, "calls": list(calls)}

    with waiting_for(2) as server:
        suite.with_chromium(f'[scenarios]\nbase_url = "{server.url}"\nallow = ["shell"]')
        together = [run(f'out(await (await request.get("/{n}", {{ timeout: 0 }})).json())') for n in (1, 2)]
        recheck = after("class B", call("check_result", ("not_contains", "Bergen")))
        again = after("no result to check", run("out([])  "))
        suite.scenario("repeats", [run("out([])")], recheck, again, after("failed already", *together), [passes(1)])
        broken = [run("await page.goto('about:blank')", "page")]
        suite.scenario(
            "goes-on",
            broken,
            after('"setup_error": true', run("out([1])")),
            after("refused, since no code can run", passes(1, False)),
        )
        suite.run("deterministic", env={"LP_PROVIDER": "openai", "TEST_AGENT_CHROMIUM": "/gone"}).expect(2)
    suite.expect_cases(
        {
            "scenario/repeats@scripted": None,
            "scenario/goes-on@scripted": "ERROR could not be judged: Chromium did not start",
        }
    )
