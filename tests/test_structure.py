"""The rules on the source's shape that import-linter cannot state."""

import ast
from collections import Counter

import pytest
from harness import REPOSITORY


@pytest.fixture(scope="module")
def modules():
    return [ast.parse(path.read_bytes()) for path in (REPOSITORY / "test_agent").rglob("*.py")]


def test_no_two_public_classes_share_a_name(modules):
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert "Case" in names
    assert [name for name, times in names.items() if times > 1 and not name.startswith("_")] == []


def test_few_imports_are_inside_functions(modules):
    """A registry of `Lazy` entries is the usual way to put an import off."""
    nodes = (node for module in modules for node in ast.walk(module))
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    late = {node for each in functions for node in ast.walk(each) if isinstance(node, ast.Import | ast.ImportFrom)}
    assert 0 < len(late) <= 90
