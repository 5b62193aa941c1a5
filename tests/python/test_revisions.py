"""The state that the revision of a Python decoder covers. These tests need no compiled module."""

import re
import sys
import threading
import types

import numpy as np
import pytest

from haarvest.revisions import DigestError, compute_revision


def compute_state_revision(state):
    return compute_revision(lambda H, y, v: state(y))


def compute_source_revision(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return compute_revision(namespace["decode"])


class UnpicklableNetwork:
    """A stand-in for a parametrized module of PyTorch."""

    __slots__ = ("__dict__", "weight")  # so only state_dict() reveals the weight

    def __init__(self, weight, threshold=0.5):
        self.threshold = threshold
        self.weight = weight

    def __getstate__(self):
        raise RuntimeError("serialization is only supported through state_dict()")

    def state_dict(self):
        return {"weight": np.array(self.weight)}


def make_library_closure(value):
    namespace = {"__name__": "numpy"}
    exec("def make_solver(value): return lambda y: value * y", namespace)
    return namespace["make_solver"](value)


@pytest.mark.parametrize(
    "make_state",
    [
        UnpicklableNetwork,
        lambda value: UnpicklableNetwork(1, threshold=value),
        lambda value: types.MappingProxyType({"gain": value}),
        lambda value: [np.sin, np.tanh][value],
        lambda value: re.compile(str(value)),
        make_library_closure,
    ],
)
def test_revision_covers_unpicklable_state(make_state):
    first, same, changed = (compute_state_revision(make_state(value)) for value in (0, 0, 1))
    assert first == same != changed


@pytest.mark.parametrize("state", [(item for item in [1]), {memoryview(b"1")}, [threading.local()]], ids=type)
def test_unreadable_state_has_no_digest(state):
    with pytest.raises(DigestError, match="an object of type"):
        compute_state_revision(state)


def test_input_file_has_no_digest_but_log_file_has(tmp_path):
    with open(tmp_path / "data", "w") as log_file, open(tmp_path / "data") as input_file:
        assert compute_state_revision(log_file)
        with pytest.raises(DigestError):
            compute_state_revision(input_file)


ANNOTATED_SOURCE = """
import abc, dataclasses, enum, functools, threading, typing
from numpy import tanh
if typing.TYPE_CHECKING:
    from torch import Tensor
Mode = enum.Enum("Mode", "fast exact")
class Base(abc.ABC):
    lock: object = threading.Lock()
    @functools.cached_property
    def scale(self) -> float: return 2.0
@dataclasses.dataclass
class Network(Base):
    gain: float = 3.0
    cache: "Tensor" = None
network = Network()
def decode(H: "Tensor", y, noise_variance, alpha: float = 1):
    class Local:
        offset: int = 4
    return tanh(network.gain * y) + Local.offset + Mode.fast.value
"""
if sys.version_info >= (3, 14):
    ANNOTATED_SOURCE = ANNOTATED_SOURCE.replace('"Tensor"', "Tensor")


def test_revision_of_annotated_classes_ignores_line_numbers():
    revision = compute_source_revision(ANNOTATED_SOURCE)
    for line_count in (1, 300):
        assert compute_source_revision(line_count * "# Comment\n" + ANNOTATED_SOURCE) == revision
    for digit in "234":
        assert compute_source_revision(ANNOTATED_SOURCE.replace(digit, "5")) != revision


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the digest covers the bytecode")
def test_revision_matches_stored_files():
    source = """
import abc, threading
from numpy import ones
class Network(abc.ABC):
    lock, weights = threading.Lock(), ones(2)
    gain: float | None
def decode(H, y, noise_variance, alpha=1.5): return alpha * Network.weights
"""
    assert compute_source_revision(source) == "6b1f482326a0eaa7"
