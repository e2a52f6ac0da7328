"""docs/files.md says what the code does."""

import json
import re
from pathlib import Path

from lcp_mip.core import limits
from lcp_mip.scoring import design

PAGE = (Path(__file__).parents[2] / "docs" / "files.md").read_text(encoding="utf-8")


def section(heading):
    return PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def test_the_example_runs_and_its_keys_are_described(cli):
    Path("instance.csv").write_text(re.search(r"```csv\n(.*?)```", PAGE, re.S)[1], encoding="utf-8")
    for command in re.findall(r"^\$ lcp-mip (.*)", PAGE, re.M):
        for key in json.loads(cli(*command.split()).stdout):
            assert f"`{key}`" in section("JSON")
    assert Path("decisions.csv").read_text().split() == [
        *("case:id,route,action", "001,ai,call", "002,ai,wait", "003,human,", "004,human,")
    ]


def test_the_limits_are_the_codes():
    stated = re.findall(r"\| ([\d,]+) \|", section("Limits"))
    assert [int(figure.replace(",", "")) for figure in stated] == [
        *(limits.MAX_CASES, limits.MAX_FEATURES, limits.MAX_COLUMNS, limits.MAX_CELLS),
        *(limits.MAX_ACTIONS, limits.MAX_HUMANS, limits.MAX_TEXT_LEVELS, limits.MAX_DEPTH),
        *(limits.MAX_PARITY_GROUPS, limits.MAX_CODES, limits.MAX_CODE_COLUMNS, limits.MAX_USES),
        *(
            limits.MAX_SEARCH_DAYS,
            design.MAX_CELLS,
            limits.MAX_TEXT_BYTES,
            limits.MAX_WORKBOOK_BYTES,
        ),
    ]
