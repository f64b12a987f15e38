"""Only the command line changes the process. The rest is a library, which may run in another program's."""

import ast

import pytest
from harness import REPOSITORY

CALLS = {
    *("putenv", "unsetenv", "chdir", "fchdir", "chroot", "umask", "setrlimit", "unshare", "setns", "prctl"),
    *("signal", "add_signal_handler", "set_wakeup_fd", "pthread_sigmask"),
}
MUTATORS = {"update", "setdefault", "pop", "popitem", "clear", "__setitem__", "__delitem__"}


def name_of(node):
    return getattr(node, "attr", None) or getattr(node, "id", None)


def is_environ(node):
    return ast.unparse(node) in ("os.environ", "os.environb")


def changes_the_process(node):
    match node:
        case ast.Call(func=ast.Attribute(value=owner, attr=method)) if is_environ(owner):
            return method in MUTATORS
        case ast.Call(func=function):
            return name_of(function) in CALLS
        case ast.Subscript(value=owner, ctx=ast.Store() | ast.Del()):
            return is_environ(owner)
        case ast.Attribute(ctx=ast.Store() | ast.Del()):
            return is_environ(node)
        case ast.Attribute(attr="unshare" | "prctl"):  # taken from the C library, to be called later
            return True
        case ast.ImportFrom(module="os" | "signal", names=names):  # under another name, it would not be seen
            return any(each.name in {*CALLS, "environ", "environb"} for each in names)
    return False


def changes_in(source):
    return [node.lineno for node in ast.walk(ast.parse(source)) if changes_the_process(node)]


def test_only_the_command_line_changes_the_process():
    package = REPOSITORY / "test_agent"
    paths = [path for path in package.rglob("*.py") if path.relative_to(package).parts[0] not in ("cli", "__main__.py")]
    assert len(paths) > 100
    assert [f"{path}:{line}" for path in paths for line in changes_in(path.read_text())] == []


@pytest.mark.parametrize(
    "source",
    [
        "before, os.environ['A'] = 1, 'a'",
        "del os.environ['A']",
        "os.environ |= {}",
        "os.environ.update({})",
        "from os import environ",
        "os.chdir('/')",
        "signal.signal(2, print)",
        "loop.add_signal_handler(2, print)",
        "call = ctypes.CDLL(None).unshare",
        "ctypes.CDLL(None).prctl(36)",
    ],
)
def test_each_way_to_change_it_is_seen(source):
    assert changes_in(source)
