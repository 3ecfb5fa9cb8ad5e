"""The item families, by name."""

from simmi.models.families.binary import Binary
from simmi.models.families.continuous import Continuous
from simmi.models.families.family import ItemFamily

FAMILIES: dict[str, ItemFamily] = {family.name: family for family in (Binary(), Continuous())}


def families_by_model() -> dict[str, ItemFamily]:
    """Every model's name, with the family of items that it is for."""
    return {model: family for family in FAMILIES.values() for model in family.models}
