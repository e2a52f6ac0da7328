"""The command line, the functions and the estimator follow one declaration of the options."""

import inspect
import re
import runpy
from dataclasses import fields
from operator import attrgetter
from pathlib import Path

import click
import pytest

import lcp_mip
from lcp_mip.cli import main
from lcp_mip.core.declaration import flag
from lcp_mip.core.options import SolveOptions
from lcp_mip.fitting.options import CertifyOptions, FitOptions
from lcp_mip.scoring.options import ScoreOptions

# By function: its command, its declarations, the options that it lacks, and its further keywords.
FUNCTIONS = {
    "fit": ("fit", [ScoreOptions, FitOptions], set(), {"heldout"}),
    "cross_fit": ("score", [ScoreOptions], set(), set()),
    "solve": ("solve", [CertifyOptions], set(), set()),
    "frontier": ("frontier", [ScoreOptions, SolveOptions], set(), {"vary", "budgets", "heldout"}),
    "compare": (
        "compare",
        [ScoreOptions, SolveOptions],
        {"checkpoint", "estimator"},
        {"teams", "decisions", "heldout"},
    ),
    "flow_model": ("export", [SolveOptions], {"checkpoint", "scheduler", "ridge"}, set()),
}


def keywords_of(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_and_its_command_take_the_declared_options(name):
    command, declarations, lacking, further = FUNCTIONS[name]
    lacking = lacking | {"carry"}  # which only commands set
    declared = {e.name: e for each in declarations for e in fields(each) if e.name not in lacking}
    keywords = keywords_of(getattr(lcp_mip, name))
    assert set(keywords) == set(declared) | further
    defaults = {key: entry.default for key, entry in declared.items()}
    if name == "flow_model":
        defaults["formulation"] = "flow"
    assert {key: keywords[key] for key in declared} == defaults

    options = {p.name for p in main.get_command(click.Context(main), command).params}
    if command == "export":  # it solves nothing
        options |= {"solver", "formulation", "presolve", "time_limit", "seed"}
    assert {key for key, entry in declared.items() if "type" in entry.metadata} <= options


def test_polish_takes_the_options_of_a_solve():
    lacking = {"levels", "ridge"}
    assert set(keywords_of(lcp_mip.polish)) == {e.name for e in fields(SolveOptions)} - lacking


def test_the_estimator_takes_every_option_of_fit():
    per_case = {"action", "reward", "weight", "cluster", "propensity", "human"}
    expected = set(keywords_of(lcp_mip.fit)) - per_case - {"seed"} | {"random_state"}
    assert set(lcp_mip.TeamEstimator().get_params()) == expected


@pytest.mark.parametrize(
    ("name", "keyword"),
    [
        *((name, "max_deferal") for name in [*FUNCTIONS, "TeamEstimator"]),
        ("fit", "carry"),
        ("compare", "estimator"),
        ("flow_model", "checkpoint"),
        ("TeamEstimator", "seed"),
    ],
)
def test_a_keyword_that_a_function_lacks_is_refused(name, keyword):
    with pytest.raises(TypeError, match=f"{name}.* unexpected keyword argument '{keyword}'"):
        getattr(lcp_mip, name)("absent.csv", **{keyword: 1})


def test_a_keyword_at_its_default_counts_as_not_given(instances):
    found = lcp_mip.frontier(instances / "tiny.csv", budgets=[1], heldout=False, folds=5, clip=None)
    assert found.status == "optimal"


@pytest.mark.parametrize("name", lcp_mip.__all__)
def test_a_public_function_explains_every_parameter(name):
    public = getattr(lcp_mip, name)
    doc = inspect.getdoc(public)
    assert doc
    if inspect.isfunction(public):
        assert "Parameters\n" in doc and ">>>" in doc
        explained = doc.split("Parameters\n")[1]
        for parameter in inspect.signature(public).parameters.values():
            assert parameter.kind is not parameter.VAR_KEYWORD and parameter.name in explained


def test_the_reference_is_that_of_the_docstrings():
    script = runpy.run_path(Path(__file__).parents[1] / "docs" / "make_api.py")
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run python docs/make_api.py"


def test_the_pages_that_the_reference_names_explain_every_shared_option():
    docs = Path(__file__).parents[1] / "docs"
    script = runpy.run_path(docs / "make_api.py")
    for kind, options in script["OPTIONS"].items():
        pages = re.findall(r"\]\(([^)#]*)", script["EXPLAINED_IN"][kind])
        text = " ".join((docs / page).read_text("utf-8") for page in pages)
        flags = [flag(name) for name, entry in options.items() if "type" in entry.metadata]
        assert [each for each in flags if not re.search(rf"{each}(?![\w-])", text)] == []


def test_the_page_of_a_function_mentions_the_keywords_that_the_reference_only_names():
    docs = Path(__file__).parents[1] / "docs"
    script = runpy.run_path(docs / "make_api.py")
    shared = {name for options in script["OPTIONS"].values() for name in options}
    for title, link in script["OWN_PAGES"].items():
        text = (docs / re.search(r"\]\(([^)#]*)", link)[1]).read_text("utf-8")
        own = keywords_of(attrgetter(title)(lcp_mip)).keys() - shared
        spelt = {name: rf"({flag(name)}|--no-{name}|\b{name}=|`{name}`)" for name in own}
        assert [name for name in own if not re.search(spelt[name], text)] == [], title
