import json
import subprocess

import pytest
from harness import lint, require_program, sh, step
from PIL import Image

PAGE = """<body style="margin: 0; background: #00f"><h1>Harbour</h1>
<button style="margin: 200px" onclick="document.body.style.background = '#0f0'; this.innerText = 'Done'">Go</button>"""
OPEN = step("browser_navigate", url="/a.html", name="open_app")


def scene(name, narration, tool, shows, hold=0, **args):
    return step(
        f"browser_{tool}", ("element_exists", shows), name=name, node={"narration": narration, "hold_ms": hold}, **args
    )


@pytest.fixture
def tutorial(suite):
    require_program("ffmpeg")
    suite.with_chromium()
    suite.write("fixtures/a.html", PAGE)
    suite.drill(
        "tour",
        OPEN,
        scene("see it", "This is <the> harbour --> & more.", "highlight", "Harbour", 1000, selector="h1", color="#f00"),
        step("browser_pause", ms=1500, node={"record": "stop"}),
        scene("go", "Press Go.", "click", "Done", 600, selector="button"),
        mode="tutorial",
        scenes=[
            {"id": "second", "drill_node": "go"},
            {"id": "host", "visual_kind": "avatar", "voiceover": "Hi", "hold_ms": 2000},
        ],
    )
    return suite


def frame(clip, seconds, folder):
    command = ["ffmpeg", "-v", "error", "-y", "-ss", str(seconds), "-i", clip, "-frames:v", "1", folder / "frame.png"]
    subprocess.run(command, check=True)
    return Image.open(folder / "frame.png").convert("RGB")


def share_of(image, colour):
    return sum(
        n for n, found in image.getcolors(2**24) if max(abs(a - b) for a, b in zip(found, colour, strict=True)) < 60
    )


def test_two_scenes_give_two_clips_a_manifest_and_captions(tutorial):
    tutorial.run("--tag", "tutorial").expect(0, "2 clips")
    folder, manifest = tutorial.attempt_folder("drill/tour"), tutorial.attempt_file("drill/tour", "scene_manifest.json")
    assert [manifest[key] for key in ("mode", "suite", "drill")] == ["tutorial", "app", "tour"]
    go, host, see = manifest["scenes"]
    assert [(each["id"], each["path"]) for each in (go, host, see)] == [
        ("second", "go.mp4"),
        ("host", ""),
        ("see it", "see_it.mp4"),
    ]
    steps = {each["name"]: each["seconds"] for each in tutorial.cases["drill/tour"]["attempts"][0]["steps"]}
    for each, node in ((go, "go"), (see, "see it")):
        entries = "stream=codec_name,pix_fmt:format=duration"
        probed = json.loads(
            subprocess.check_output(
                ["ffprobe", "-v", "error", "-show_entries", entries, "-of", "json", folder / each["path"]]
            )
        )
        assert [(s["codec_name"], s["pix_fmt"]) for s in probed["streams"]] == [("h264", "yuv420p")]
        assert float(probed["format"]["duration"]) == pytest.approx(each["duration_seconds"], abs=0.001)
        assert each["hold_ms"] / 1000 <= each["duration_seconds"] <= steps[node] + 0.1
    assert share_of(frame(folder / "see_it.mp4", see["duration_seconds"] - 0.05, tutorial.outside), (255, 0, 0)) > 2000
    first, last = (frame(folder / "go.mp4", at, tutorial.outside) for at in (0, go["duration_seconds"] - 0.05))
    assert min(share_of(first, (0, 0, 255)), share_of(last, (0, 255, 0))) > 800_000
    cursor_at_first = (640, 360, 660, 390)
    assert (
        share_of(first.crop(cursor_at_first), (17, 17, 17)) > 100 > share_of(last.crop(cursor_at_first), (17, 17, 17))
    )
    assert (folder / "see_it.vtt").read_text().endswith("\nThis is &lt;the&gt; harbour --&gt; &amp; more.\n")
    as_srt = subprocess.check_output(
        ["ffmpeg", "-v", "error", "-i", folder / "captions.vtt", "-f", "srt", "-"], text=True
    )
    assert [cue.split("\n")[2] for cue in as_srt.strip().split("\n\n")][:2] == ["Press Go.", "Hi"]


def test_an_empty_page_or_a_secret_on_it_fails_and_leaves_no_clip(tutorial):
    tutorial.write("fixtures/a.html", "<h1>&nbsp;</h1>")
    tutorial.write("fixtures/b.html", "<h1>Harbour plain-t0ken</h1>")
    tutorial.drill("leak", scene("open_app", "Look.", "navigate", "Harbour", url="/b.html"), mode="tutorial")
    tutorial.write("fixtures/c.html", "<form action=b.html><input></form>")
    typed = scene("type", "Type.", "type", "Harbour", selector="input", text="{{CREDENTIAL:api}}", submit=True)
    tutorial.drill("typed", step("browser_navigate", url="/c.html"), typed, mode="tutorial")
    ran = tutorial.run("drills", "--triage", env={"TEST_AGENT_CREDENTIAL_API": "plain-t0ken"})
    ran.expect(
        1,
        "fails at see it: no element has the name or text 'Harbour'",
        "the page shows a secret, which must not appear in a clip",
    )
    assert "in a visible field" in ran.out and "Triage" not in ran.out
    assert not [*tutorial.last_run.rglob("*.mp4"), *tutorial.last_run.rglob("*manifest*")]


def test_a_tutorial_runs_only_when_chosen_and_needs_ffmpeg(tutorial):
    tutorial.run("lint", "--strict").expect(0)
    tutorial.run("-k", "tour").expect(2, "drill/tour runs only when chosen, by path or with --tag tutorial")
    tutorial.drill("test", sh("true", ("exit_code", "0")), of="other")
    assert tutorial.run().expect(0).verdicts == {"drill/test": "PASS"}
    tutorial.run("-k", "tour", "-k", "test").expect(2, "drill/tour runs only when chosen")
    assert len(tutorial.listed()) == 2
    tutorial.run("drill/tour", env={"PATH": "/gone"}).expect(2, "a tutorial needs ffmpeg")


def test_lint_rejects_weak_tutorials(folder):
    folder.drill("test", sh("true", ("exit_code", "0")))
    folder.drill(
        "tour",
        scene("open_app", "Exempt.", "navigate", "Harbour", url="/"),
        scene("stub", "Words.", "run_code", "Harbour", code="// TODO: click"),
        scene("moves", "Words.", "navigate", "Harbour", url="/"),
        step("browser_click", ("element_exists", "A"), selector="a", name="mute", node={"record": "segment"}),
        step("browser_click", ("contains", "success"), selector="a", name="blind", node={"narration": "Words."}),
        mode="tutorial",
    )
    texts = (
        "stub is still a TODO",
        "moves only navigates",
        "mute has no narration",
        "blind has no content assertion",
        "mixes tutorials",
    )
    linted = lint(folder).expect_errors(*texts)
    assert len(linted.errors + linted.warnings) == len(texts)
