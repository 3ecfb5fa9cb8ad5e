"""The model that a specification calls for."""

from simmi.data.responses import Responses
from simmi.models.binary import BinaryModel
from simmi.models.linear import LinearModel
from simmi.models.model import Model
from simmi.models.specification import Specification


def model_for(data: Responses, spec: Specification) -> Model:
    return LinearModel(data, spec) if spec.model == "linear" else BinaryModel(data, spec)
