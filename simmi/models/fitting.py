"""The model that a specification calls for."""

from simmi.data.responses import Responses
from simmi.models.core.model import Model
from simmi.models.core.specification import Specification


def model_for(data: Responses, spec: Specification) -> Model:
    return spec.family.model(data, spec)
