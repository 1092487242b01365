"""Within each Rust crate, the files and the folders import each other in one direction.

Cargo forbids a cycle between crates, but not between modules. A name counts as imported from the
module that defines it, whichever module re-exports it.
"""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

SOURCES = sorted((Path(__file__).parents[1] / "rust").glob("*/src"))

COMMENT_OR_LITERAL = re.compile(r"""//.*|r#"(?s:.*?)"#|"(?:\\(?s:.)|[^"\\])*"|'(?:\\.|[^'\\])'""")
INLINE_TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{.*?^\}", re.MULTILINE | re.DOTALL)
USE = re.compile(r"^ *(pub\S* )?use ([^;]+);", re.MULTILINE)
INNERMOST_BRACES = re.compile(r"([\w:]+)::\{([^{}]*)\}")


def flatten(tree):
    """`a::{b, c::{self, d as e}}` as the name and the path of each thing that it imports."""

    def expand(match):
        return ",".join(f"{match[1]}::{p.strip()}" for p in match[2].split(",") if p.strip())

    while INNERMOST_BRACES.search(tree):
        tree = INNERMOST_BRACES.sub(expand, tree)
    for item in tree.split(","):
        path, _, alias = item.strip().partition(" as ")
        parts = path.removesuffix("::self").split("::")
        yield alias or parts[-1], parts


class Module:
    def __init__(self, source):
        code = INLINE_TESTS.sub("", COMMENT_OR_LITERAL.sub("", source))
        body = USE.sub("", code)
        words = set(re.findall(r"\w+", body))
        self.imports = {}
        self.paths = [path.split("::") for path in re.findall(r"\b[a-z_]\w*(?:::\w+)+", body)]
        for public, tree in USE.findall(code):
            for name, path in flatten(tree):
                self.imports[name] = path
                if not public or name in words:
                    self.paths.append(path)


def read_crate(source):
    """Each module under its path from the crate's root, which is `()`."""
    modules = {}
    for file in source.rglob("*.rs"):
        parts = file.relative_to(source).with_suffix("").parts
        name = parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts
        modules[name] = Module(file.read_text(encoding="utf-8"))
    return modules


def definer(modules, name, path):
    """The module that a path in module `name` leads to. One to another crate leads nowhere new."""
    for index, part in enumerate(path):
        imported = modules[name].imports.get(part, [part])
        if part == "crate":
            name = ()
        elif part == "super":
            name = name[:-1]
        elif (*name, part) in modules:
            name = (*name, part)
        elif imported[0] != part:
            return definer(modules, name, imported + path[index + 1 :])
        elif part != "self":
            break
    return name


def find_cycle(source):
    modules = read_crate(source)
    graph = defaultdict(set)
    for name, module in modules.items():
        for other in {definer(modules, name, path) for path in module.paths} - {name}:
            graph["::".join(name) or "crate"].add("::".join(other) or "crate")
            # The same import, as one between the folders or files where the two paths part.
            for depth, (ours, theirs) in enumerate(zip(name, other, strict=False), start=1):
                if ours != theirs:
                    graph["/".join(name[:depth]) + "/"].add("/".join(other[:depth]) + "/")
                    break
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return " -> ".join(reversed(error.args[1]))
    return None


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.parent.name)
def test_there_is_no_import_cycle(source):
    assert find_cycle(source) is None


@pytest.mark.parametrize(
    ("files", "is_cyclic"),
    [
        ({"lib": "pub use a::A;", "a": "use crate::b::B;", "b": "// crate::A"}, False),
        ({"lib": "pub use a::A;", "a": "use crate::b::B;", "b": "use crate::{A};"}, True),
        ({"lib": "", "a/mod": "fn f() { b::g() }", "a/b": "fn g() { super::f() }"}, True),
        (
            {"lib": "", "a/mod": "", "a/x": "use crate::b::B;", "a/y": "", "b": "use crate::a::y;"},
            True,
        ),
    ],
    ids=["none", "through a re-export", "parent and child", "between a folder and a file"],
)
def test_the_check_finds_cycles(tmp_path, files, is_cyclic):
    for name, code in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.rs").write_text(code)
    assert (find_cycle(tmp_path) is not None) == is_cyclic
