"""The model that a specification calls for."""

from simmi.data.responses import Responses
from simmi.models.categorical.one_sided import binary_model
from simmi.models.core.model import Model
from simmi.models.core.specification import Specification
from simmi.models.linear.model import LinearModel


def model_for(data: Responses, spec: Specification) -> Model:
    return LinearModel(data, spec) if spec.model == "linear" else binary_model(data, spec)
