"""The Python modules import each other in one direction."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import memglass

ROOT = Path(memglass.__file__).parent
FILES = {
    ".".join(file.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): file
    for file in [*ROOT.rglob("*.py"), *ROOT.rglob("*.pyi")]
}


def imports_of(module):
    """Those inside functions count too, since they only hide a cycle."""
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in FILES else node.module


def test_there_is_no_import_cycle():
    graph = {module: set(imports_of(module)) & set(FILES) for module in FILES}
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("memglass.server") < order.index("memglass.cli")


@pytest.mark.parametrize(
    ("layer", "banned"),
    [
        ("memglass.reports", ("click", "rich", "memglass.views", "memglass.commands")),
        ("memglass.views", ("socket", "memglass.client", "memglass.commands")),
    ],
)
def test_fetching_and_printing_stay_apart(layer, banned):
    imported = {name for module in FILES if module.startswith(layer) for name in imports_of(module)}
    assert imported
    assert [name for name in imported if name.startswith(banned)] == []
