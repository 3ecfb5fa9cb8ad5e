"""The model for each kind of item."""

from dataclasses import replace

from simmi.data.responses import Responses
from simmi.models.categorical.binary import BinaryModel
from simmi.models.categorical.one_sided import OneSidedModel, binary_model
from simmi.models.core.model import Model
from simmi.models.core.specification import Specification
from simmi.models.factors.model import FactorModel
from simmi.models.factors.structure import is_separable


class OrderedFactorModel(FactorModel):
    def __init__(self, data: Responses, spec: Specification) -> None:
        super().__init__(data, spec)
        self._count_and_arrange()


class BinaryFactorModel(FactorModel, BinaryModel):
    """It has all that a `BinaryModel` gives to other methods, but another likelihood."""


def factor_model(data: Responses, spec: Specification) -> Model:
    if not spec.family.is_binary:
        return OrderedFactorModel(data, spec)
    plain = binary_model(data, replace(spec, testlets=()) if spec.testlets else spec)
    if not spec.testlets and (isinstance(plain, OneSidedModel) or not is_separable(spec)):
        return plain
    return BinaryFactorModel(data, spec, plain.recoded)
