"""The public API describes itself, with examples that run."""

import doctest
import inspect
import re

import pytest

import simmi

FUNCTIONS = [name for name in simmi.__all__ if name.islower()]


@pytest.mark.parametrize("name", simmi.__all__)
def test_every_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for examples in doctest.DocTestFinder().find(getattr(simmi, name), name, globs={"simmi": simmi}):
        runner.run(examples)
    assert runner.tries > 0
    assert runner.failures == 0


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_keyword_is_visible_and_described(name):
    function = getattr(simmi, name)
    entries = re.findall(r"^([\w*, ]+) : ", inspect.getdoc(function), re.M)
    described = set(re.findall(r"\w+", " ".join(entries)))
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.kind != parameter.VAR_KEYWORD
        assert parameter.name in described
