"""The model that a specification calls for."""

from simmi.data.responses import Responses
from simmi.models.core.model import Model
from simmi.models.core.specification import Specification

_FACTOR_FAMILIES = ("binary", "graded", "gpcm")  # those that `kernels.factors` knows


def model_for(data: Responses, spec: Specification) -> Model:
    if (spec.n_factors > 1 or spec.testlets) and spec.family.name in _FACTOR_FAMILIES:
        from simmi.models.factors.choice import factor_model

        return factor_model(data, spec)
    return spec.family.model(data, spec)
