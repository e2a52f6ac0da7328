"""One thing for each name."""

import ast
from collections import defaultdict
from pathlib import Path

import lcp_mip


def test_no_class_name_is_defined_twice():
    homes = defaultdict(list)
    for path in Path(lcp_mip.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(path.name)
    assert "Instance" in homes
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
