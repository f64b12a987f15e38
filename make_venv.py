"""The Makefile's set-up: `python3 make_venv.py VENV [EXTRA...]` installs this checkout into a virtual environment."""

import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def main(folder: str, *extras: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("test-agent needs Python 3.11 or newer. Name one: make PYTHON=python3.11")
    import tomllib

    print(f"Installing into {folder}", file=sys.stderr)
    if not Path(folder, "bin/pip").exists():
        venv.create(folder, with_pip=True, symlinks=True)
    python = f"{folder}/bin/python"
    pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile"]

    def install(*arguments: str) -> bool:
        return subprocess.run([*pip, *arguments], stdout=sys.stderr, check=False).returncode == 0

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    wanted = project["dependencies"] + [each for name in extras for each in project["optional-dependencies"][name]]
    # No marker can say "glibc 2.35 or newer", so on Alpine or an older system only pip can tell that there is no wheel.
    browser = [each for each in wanted if each.startswith("lightpanda")]
    if not (install(*(each for each in wanted if each not in browser)) and install("--no-deps", "-e", str(ROOT))):
        sys.exit("The install failed; see pip's message above.")
    if not install(*browser):
        print("The lightpanda wheel could not be installed. Set LPD to a Lightpanda binary.", file=sys.stderr)
    # pip compiles on one core, and no editable package. Where PYTHONDONTWRITEBYTECODE is set, Python compiles at every
    # start whatever is left. As with pip, a file that does not compile is no error.
    sources = [*Path(folder).glob("lib/python*/site-packages"), ROOT / "test_agent", ROOT / "pytest_test_agent"]
    flags = ["-qq", "-j", "0", "-x", "/(scipy|numpy)/.*/tests/"]  # those are large, and never run
    subprocess.run([python, "-W", "ignore", "-m", "compileall", *flags, *sources], check=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
