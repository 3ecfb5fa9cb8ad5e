"""Methods by name. A name may carry options after plus signs: `logistic+uniform+holm`.

Nothing here loads a kernel until a method is called.
"""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from simmi.errors import InputError, suggestion
from simmi.methods.options import Options
from simmi.methods.verdict import Verdict
from simmi.models.core.specification import Specification

if TYPE_CHECKING:
    from simmi.models.core.model import Model

# A store never merges replications across revisions. Raise this when a change to the shared fits alters
# any result, and a method's own revision when only it changes; tests/test_revisions.py notices.
FITS_REVISION = 4
DEFAULT_METHODS = ("raykov-bh", "raykov-by", "stepwise")

_FEWEST_ITEMS = 3  # that identify a factor
_FEWEST_TO_MATCH_ON = 2
# Those that allow for weights and clusters.
_SURVEY_MODULES = ("raykov", "stepwise", "anchored", "purified_lr", "selected_anchors", "rmsd")


class _Setting(NamedTuple):
    """What a word after a plus sign does."""

    field: str  # of `Options`
    value: str | bool | int


_ADJUSTMENTS = {name: _Setting("adjustment", name) for name in ("bh", "by", "holm", "none")}
_THRESHOLDS = {"thresholds": _Setting("thresholds_only", True)}
_JOINT = {"joint": _Setting("joint", True)}
_TESTED = _JOINT | _THRESHOLDS
_SELECTION = {"wald": _Setting("wald", True), "mpt": _Setting("ranking", "mpt")}
_PURIFICATION = {"purified": _Setting("purify", True), "unpurified": _Setting("purify", False)}
_ON_ANCHORS = {"anchored": _Setting("match_on_anchors", True)}
_EFFECTS = {name: _Setting("effect", name) for name in ("uniform", "nonuniform")}
_FITTED = _ADJUSTMENTS | _TESTED  # the words of a method that fits the model,
_MATCHED = _ADJUSTMENTS | _PURIFICATION  # and of one that matches on a score


class _Entry(NamedTuple):
    module: str  # in this folder
    options: dict[str, _Setting]
    needs: str = ""  # "categorical", "criterion" or "anchors"
    call: tuple[str, ...] = ("decide",)  # the function, and its leading arguments
    adjustment: str = "bh"
    revision: int = 1


def _millsap(*call: str) -> _Entry:
    return _Entry("millsap", {}, "criterion", call)


_CATALOGUE = {
    "raykov-bh": _Entry("raykov", _FITTED),
    "raykov-by": _Entry("raykov", _TESTED, adjustment="by"),
    "raykov": _Entry("raykov", _FITTED),
    "stepwise": _Entry("stepwise", _TESTED, revision=4),
    "anchored": _Entry("anchored", _FITTED, "anchors", revision=2),
    "purified-lr": _Entry("purified_lr", _FITTED),
    "selected-anchors": _Entry("selected_anchors", _FITTED | _SELECTION),
    "lasso": _Entry("lasso", _THRESHOLDS),
    "wald2": _Entry("wald2", _FITTED, "categorical"),
    "robust": _Entry("robust", _FITTED, "categorical"),
    "mantel-haenszel": _Entry("mantel_haenszel", _MATCHED, "categorical"),
    "logistic": _Entry("logistic", _MATCHED | _EFFECTS, "categorical"),
    "sibtest": _Entry("sibtest", _MATCHED | _ON_ANCHORS, "categorical", revision=2),
    "alignment": _Entry("alignment", _FITTED, revision=2),
    "rmsd": _Entry("rmsd", {}, "categorical"),
    "regression": _millsap("regression_test", "slopes_and_intercepts"),
    "regression-slopes": _millsap("regression_test", "slopes"),
    "regression-intercepts": _millsap("regression_test", "intercepts_given_slopes"),
    "regression-variances": _millsap("regression_test", "bartlett"),
    "strict": _millsap("factor_model_test", "strict"),
    "case-one": _millsap("factor_model_test", "case_one"),
    "case-two": _millsap("factor_model_test", "case_two"),
    "case-two-constrained": _millsap("factor_model_test", "case_two_constrained"),
}
CRITERION_METHODS = tuple(name for name, entry in _CATALOGUE.items() if entry.needs == "criterion")


@dataclass(frozen=True)
class Method:
    name: str  # with its options
    base: str  # without them
    options: Options

    @property
    def revision(self) -> str:
        return f"{FITS_REVISION}.{_CATALOGUE[self.base].revision}"

    @property
    def is_published_procedure(self) -> bool:
        return _CATALOGUE[self.base].module == "raykov"

    @property
    def judges_whole_model(self) -> bool:
        return self.base in CRITERION_METHODS

    @property
    def has_own_means(self) -> bool:
        """Whether its latent means are its point, and come from no model that frees what it flags."""
        return self.base == "alignment"

    @property
    def measures_from_reference(self) -> bool:
        """Whether the groups that it names are those that differ from the reference group, and not from the rest."""
        return self.base in ("lasso", "sibtest")

    @property
    def takes_anchors(self) -> bool:
        return _CATALOGUE[self.base].needs == "anchors" or self.options.match_on_anchors

    def require_survey_support(self, design: str) -> None:
        """`design` names the options that made the data weighted or clustered."""
        has_wald_tests = self.options.wald or self.options.ranking == "mpt"
        if has_wald_tests or _CATALOGUE[self.base].module not in _SURVEY_MODULES:
            refused = self.name if has_wald_tests else self.base
            raise InputError(
                f"{refused} takes people to be independent and of equal weight, so it cannot be used with {design}; "
                "stepwise, raykov, anchored, purified-lr, rmsd and plain selected-anchors can"
            )

    @cached_property
    def decide(self) -> Callable[["Model"], Verdict]:
        """The function from a `Model` to its verdict. It raises `NoSolution` if there is none."""
        entry = _CATALOGUE[self.base]
        name, *leading_arguments = entry.call
        module = import_module(f"simmi.methods.{entry.module}")
        function = partial(getattr(module, name), *leading_arguments, options=self.options)
        return function if self.judges_whole_model else partial(_if_testable, function)


def _if_testable(decide: Callable[["Model"], Verdict], model: "Model") -> Verdict:
    model.require_a_test()
    return decide(model)


def method_named(
    typed: str, spec: Specification, level: float = 0.05, anchors: tuple[int, ...] = (), criterion: bool = False
) -> Method:
    """The method, if it suits the model. `anchors` count from 0."""
    base, *words = (word.strip() for word in typed.lower().split("+"))
    if base not in _CATALOGUE:
        raise InputError(f"unknown method '{base}'. {suggestion(base, _CATALOGUE)}")
    entry = _CATALOGUE[base]
    chosen: dict[str, Any] = {}  # by field of `Options`
    for word in words:
        field, value = _setting(base, word, spec)
        is_repeated = field in chosen
        chosen[field] = value
        if is_repeated or {"joint", "thresholds_only"} <= chosen.keys():
            raise InputError(f"the options of '{typed}' contradict each other")
    options = Options(level, entry.adjustment, anchors=anchors)._replace(**chosen)
    _check_suits(base, spec, options, criterion)
    return Method("+".join([base, *words]), base, options)


def _setting(base: str, word: str, spec: Specification) -> _Setting:
    options = _CATALOGUE[base].options
    if word in options:
        return options[word]
    if base == "selected-anchors" and word.isdecimal():
        return _number_of_anchors(word, spec)
    if base == "stepwise" and word in _ADJUSTMENTS:
        raise InputError(f"stepwise adjusts no p-values, so leave out +{word}; its level sets how strict it is")
    if base == "logistic" and word in _THRESHOLDS:
        raise InputError("logistic has no thresholds; logistic+uniform tests for a shift alone")
    raise InputError(f"{base} has no option '{word}'. {suggestion(word, options or ['(none)'])}")


def _number_of_anchors(word: str, spec: Specification) -> _Setting:
    most = int(spec.loads.sum(axis=0).min()) - 1
    if not 1 <= float(word) <= most:
        raise InputError(f"selected-anchors can choose from 1 to {most} anchors on each factor here, not {word}")
    return _Setting("n_anchors", int(float(word)))


def _check_suits(base: str, spec: Specification, options: Options, criterion: bool) -> None:
    needs = _CATALOGUE[base].needs
    anchors = options.anchors
    if needs == "categorical" and spec.family.is_continuous:
        raise InputError(
            f"{base} is for binary and ordered items; the {spec.model} model has raykov, stepwise, anchored, "
            "purified-lr, selected-anchors, lasso and alignment"
        )
    if needs == "criterion" and not criterion:
        raise InputError(f"{base} needs a criterion: set test.criterion in a scenario, or use simmi prediction")
    if needs != "criterion" and spec.n_items < _FEWEST_ITEMS:
        raise InputError(f"{base} needs at least three items, and there are {spec.n_items}")
    if needs == "anchors":
        if not spec.loads[list(anchors)].any(axis=0).all():
            raise InputError("anchored needs anchors: name at least one clean item on each factor")
        if len(set(anchors)) == spec.n_items:
            raise InputError("every item is an anchor, so anchored has nothing to test")
    if options.match_on_anchors and not _FEWEST_TO_MATCH_ON <= len(set(anchors)) < spec.n_items:
        raise InputError(f"{base}+anchored matches on the anchors: name at least two, and leave an item to test")
    if base == "rmsd" and (spec.n_factors > 1 or spec.testlets):
        raise InputError("rmsd compares curves along one trait, so it takes one factor and no testlets")
    if base == "alignment" and spec.loads.sum() > spec.n_items:
        raise InputError("alignment takes each factor alone, so no item may load on two")


def purpose(name: str) -> str:
    """The first line of the method's file. It is read and not imported, so that a report needs no kernel."""
    base, _, _ = name.partition("+")
    module = find_spec(f"simmi.methods.{_CATALOGUE[base].module}")
    assert module and module.origin
    description = ast.get_docstring(ast.parse(Path(module.origin).read_bytes())) or ""
    return description.partition("\n")[0]
