"""The model that a specification calls for."""

from simmi.data.responses import Responses
from simmi.models.linear import LinearModel
from simmi.models.model import Model
from simmi.models.one_sided import binary_model
from simmi.models.specification import Specification


def model_for(data: Responses, spec: Specification) -> Model:
    return LinearModel(data, spec) if spec.model == "linear" else binary_model(data, spec)
