"""A tutorial's scenes: a clip and captions for each, and `scene_manifest.json`."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from test_agent.actions.steps.node import Node
from test_agent.core.errors import SetupError
from test_agent.core.file_names import UniqueNames, slug
from test_agent.core.results import CheckResult
from test_agent.core.scratch import scratch_folder
from test_agent.core.text import count, plain
from test_agent.tools.browser.video import ScreenRecording, find_ffmpeg
from test_agent.tools.errors import ToolFailed
from test_agent.tools.session import ToolSession

TUTORIAL = "tutorial"
MANIFEST, CAPTIONS = "scene_manifest.json", "captions.vtt"
_WORDS_A_CUE, _WORDS_A_SECOND = 14, 2.5


class Scene(NamedTuple):
    id: str
    visual_kind: str
    node: str | None  # the recorded one
    given: Mapping[str, Any]


class Tutorial(NamedTuple):
    suite: str
    drill: str
    scenes: tuple[Scene, ...]


class _Clip(NamedTuple):
    node: Node
    narration: str
    recording: ScreenRecording
    name: str  # of its files


class TutorialVideo:
    def __init__(self, tutorial: Tutorial, session: ToolSession) -> None:
        self._ffmpeg = find_ffmpeg(session.context.settings.environ)
        self._tutorial, self._session = tutorial, session
        self._clips: dict[str, _Clip] = {}
        self._recording: ScreenRecording | None = None
        self._names = UniqueNames()
        self._names.claim(CAPTIONS.removesuffix(".vtt"), ".mp4")

    async def before(self, node: Node, narration: str) -> None:
        """A scene starts, or ends, before the node's tool runs."""
        if node.starts_a_scene or node.record == "stop":
            await self._cut()
        if node.starts_a_scene:
            self._recording = ScreenRecording(
                await self._session.tabs(), self._session.stack.enter_context(scratch_folder())
            )
            self._session.stack.push_async_callback(self._recording.drop)
            name = self._names.claim(slug(node.name), ".mp4").removesuffix(".mp4")
            self._clips[node.name] = _Clip(node, narration, self._recording, name)
            await self.require_no_secret()
            await self._recording.start()
            self._session.is_filming = True

    async def _cut(self) -> None:
        recording, self._recording = self._recording, None
        self._session.is_filming = False
        if recording:
            await recording.stop()

    async def require_no_secret(self) -> None:
        tabs = await self._session.tabs()
        if self._recording and tabs.current and await tabs.shows_a_secret(tabs.current):
            raise ToolFailed("the page shows a secret, which must not appear in a clip")

    async def finish(self) -> list[CheckResult]:
        """Only for a tutorial that has passed, so that the clips of a broken one cannot be published by mistake."""
        context = self._session.context
        try:
            await self._keep_clips()
        except SetupError as error:
            return context.setup_failure(error)
        kept = f"{count(len(self._clips), 'clip')} and {MANIFEST} are in the run's {context.folder}."
        return [CheckResult.passed(TUTORIAL, kept)]

    async def _keep_clips(self) -> None:
        await self._session.within(30, self._cut)
        files, tutorial = self._session.context.files, self._tutorial
        for clip in self._clips.values():
            files[f"{clip.name}.mp4"] = await clip.recording.encoded(self._ffmpeg)
            files[f"{clip.name}.vtt"] = _captions([(clip.narration, clip.recording.seconds)])
        scenes = [self._entry(scene) for scene in tutorial.scenes]
        files[CAPTIONS] = _captions((each["voiceover"], _length(each)) for each in scenes)
        manifest = {"mode": TUTORIAL, "suite": tutorial.suite, "drill": tutorial.drill, "scenes": scenes}
        files[MANIFEST] = json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"

    def _entry(self, scene: Scene) -> dict[str, Any]:
        clip, given = self._clips[scene.node] if scene.node else None, scene.given
        narration = (clip and clip.narration) or given.get("narration") or given.get("voiceover", "")
        return {
            "id": scene.id,
            "narration": narration,
            "voiceover": given.get("voiceover", narration),
            "hold_ms": given.get("hold_ms") or (clip.node.hold_ms if clip else 0),
            "path": f"{clip.name}.mp4" if clip else "",
            "duration_seconds": clip.recording.seconds if clip else 0,
            "visual_kind": scene.visual_kind,
            "visual_description": given.get("visual_description", narration),
        }


def _length(scene: dict[str, Any]) -> float:
    """Of one that has no clip yet: its hold, or the time that its words take."""
    return float(
        scene["duration_seconds"] or scene["hold_ms"] / 1000 or len(scene["voiceover"].split()) / _WORDS_A_SECOND
    )


def _captions(parts: Iterable[tuple[str, float]]) -> str:
    """WebVTT for texts that follow each other, each with its seconds."""
    cues, start = ["WEBVTT\n"], 0.0
    for text, seconds in parts:
        for words, begins, ends in _cues(plain(text).split()):
            said = words.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
            cues.append(f"{_stamp(start + seconds * begins)} --> {_stamp(start + seconds * ends)}\n{said}\n")
        start += seconds
    return "\n".join(cues)


def _cues(words: list[str]) -> Iterator[tuple[str, float, float]]:
    """Pieces of about equal length, each with its share of the time."""
    pieces = -(-len(words) // _WORDS_A_CUE)
    for piece in range(pieces):
        first, last = (len(words) * at // pieces for at in (piece, piece + 1))
        yield " ".join(words[first:last]), first / len(words), last / len(words)


def _stamp(seconds: float) -> str:
    ms = round(seconds * 1000)
    return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}.{ms % 1000:03}"
