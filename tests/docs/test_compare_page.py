"""The examples of docs/compare.md run, and its methods and keys are the code's."""

from lcp_mip.validation.methods import METHODS


def test_compare_page(run):
    text, answers, _ = run("compare.md")
    answer = answers["compare"]
    keys = [*answer, *answer["methods"]["hai-dr"], *answer["given"]["alone.json"], *METHODS]
    assert [key for key in keys if f"`{key}`" not in text] == []
    assert answer["given"]["alone.json"] == answer["given"]["decisions.csv"]
    assert answer["given"]["alone.json"]["distance"] > 2
