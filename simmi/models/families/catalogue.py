"""The item families, by name."""

from simmi.models.families.binary import Binary
from simmi.models.families.continuous import Continuous
from simmi.models.families.family import ItemFamily
from simmi.models.families.ordered import Graded, PartialCredit

FAMILIES: dict[str, ItemFamily] = {
    family.name: family for family in (Binary(), Continuous(), Graded(), PartialCredit())
}
ORDERED = (Graded.name, PartialCredit.name)  # a scenario names these by `test.ordered`, not `test.indicators`


def families_by_model() -> dict[str, ItemFamily]:
    """Every model's name, with the family of items that it is for."""
    return {model: family for family in FAMILIES.values() for model in family.models}
