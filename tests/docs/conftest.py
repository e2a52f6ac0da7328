"""Runs the examples of a page. A `text` block must be what the command before it printed.

`REWRITE_DOCS=1 pytest tests/docs` writes today's output into those blocks.
"""

import json
import os
import re
import shutil
import warnings
from difflib import SequenceMatcher
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
LEFT_OUT = "..."


def as_printed(shown, printed):
    """The block, with each run of lines between `...` replaced by the most similar printed one."""
    lines, parts, end = printed.splitlines(), [], 0

    def nearest(line, start):
        places = range(min(start, len(lines) - 1), len(lines))
        return max(places, key=lambda k: SequenceMatcher(None, line, lines[k]).ratio())

    for part in re.split(rf"^{re.escape(LEFT_OUT)}\n", shown, flags=re.M):
        if wanted := part.splitlines():
            start = nearest(wanted[0], end) if parts else 0
            end = nearest(wanted[-1], start) + 1
            while end < len(lines) and lines[end].startswith(" "):  # a sentence or table goes on
                end += 1
            part = "\n".join(lines[start:end]) + "\n"
        parts.append(part)
    return f"{LEFT_OUT}\n".join(parts)


@pytest.fixture
def run(cli, instances):
    """Gives a page's text, the JSON of commands whose output it omits, and the names it sets."""
    warnings.filterwarnings("ignore", ".*propensities were clipped")
    shutil.copytree(instances, "instances")

    def page(name):
        text, answers, names, printed = (DOCS / name).read_text(encoding="utf-8"), {}, {}, ""
        blocks = re.findall(r"```(\w+)\n(.*?)```", text, re.S)
        for (language, block), (following, _) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
            if language == "python":
                exec(block, names)
            elif language == "text" and os.environ.get("REWRITE_DOCS"):
                text = text.replace(block, as_printed(block, printed))
                (DOCS / name).write_text(text, encoding="utf-8")
            elif language == "text":
                assert block == as_printed(block, printed)
            for command in re.findall(r"(?:^\$|&&) lcp-mip (.*)", block, re.M):
                if following == "text":
                    printed = cli(*command.split()).stdout
                else:
                    answers[command.split()[0]] = json.loads(cli(*command.split(), "--json").stdout)
        return text, answers, names

    return page
