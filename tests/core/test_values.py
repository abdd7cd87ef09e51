"""`value_type` behaves as a frozen dataclass does."""

from dataclasses import asdict, field, replace

from firstfault.core.typed import convert
from firstfault.core.values import value_type


@value_type
class Place:
    file: str
    line: int = 0
    remark: str = field(default="", compare=False, repr=False)


@value_type
class Call(Place):
    pass


def test_values_are_the_same_by_their_class_and_fields():
    place = Place("a.py", 3, "first")
    assert {place, Place("a.py", 3, "second")} == {place}
    assert all(place != other for other in (replace(place, line=4), Call("a.py", 3), ("a.py", 3), None))
    assert repr(place) == "Place(file='a.py', line=3)"
    assert convert(Place, asdict(place)) == place
