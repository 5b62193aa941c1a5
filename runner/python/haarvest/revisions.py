"""The revision of a Python decoder: a digest of its code, and of the user's code and data that it reaches.

The digest covers bytecode rather than source, since a file may be edited after its import. Comments, line
numbers and paths therefore have no effect. Installed libraries contribute only their names. Result files
store the digest, so the hashed bytes must stay the same between releases.
"""

import copyreg
import dis
import hashlib
import importlib
import importlib.util
import io
import site
import sys
import sysconfig
import threading
import typing
import zipfile
from abc import ABC
from collections.abc import Iterator
from types import CodeType, FunctionType, MappingProxyType, ModuleType, UnionType
from typing import Any

import numpy as np

LIBRARY_DIRECTORIES = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
IGNORED_CLASS_ATTRIBUTES = {
    "__module__",
    "__doc__",
    "__dict__",
    "__weakref__",
    "__firstlineno__",
    "__slotnames__",
    # Since Python 3.14. The function's closure holds the whole namespace of the class, with its line number.
    "__annotate_func__",
    "__annotations_cache__",
}
# These cannot be pickled, but hold nothing that determines an estimate.
STATELESS_TYPES = (type(threading.Lock()), type(threading.RLock()), type(vars(ABC)["_abc_impl"]), UnionType)


class DigestError(Exception):
    """A decoder reaches state that cannot be read, so no digest identifies the decoder."""


def compute_revision(function: Any, *settings: object) -> str:
    """Raises DigestError if `function` reaches state that cannot be read."""
    digest = Digest(user_package=get_top_level_package(getattr(function, "__module__", "")))
    try:
        digest.add((function, settings))
    except RecursionError:
        raise DigestError("an object graph that exceeds the recursion limit") from None
    return digest.hash.hexdigest()[:16]


def get_top_level_package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def walk_code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from walk_code_objects(constant)


def list_class_body_instructions(code: CodeType) -> list[tuple[str, object]]:
    """Omits the line number that a class body stores since Python 3.13."""
    instructions = [(item.opname, item.argval) for item in dis.get_instructions(code)]
    if (store := ("STORE_NAME", "__firstlineno__")) in instructions:
        del instructions[instructions.index(store) - 1]
    return instructions


def get_closure_values(function: FunctionType) -> list[object]:
    return [cell.cell_contents for cell in function.__closure__ or () if cell != type(cell)()]


class Digest:
    def __init__(self, user_package: str) -> None:
        self.user_package = user_package  # treated as user code even if it is installed
        self.hash = hashlib.sha256()
        self.visited: dict[object, tuple[int, object]] = {}  # holds references, so no id is reused
        self.named_ufuncs: set[np.ufunc] = set()  # those that the bytecode identifies by their own name

    def is_user_module(self, module: str | None) -> bool:
        package = get_top_level_package(module)
        if package in (self.user_package, "__main__", ""):
            return True
        if package in sys.stdlib_module_names or package == "haarvest":
            return False
        loaded = sys.modules.get(package)
        spec = getattr(loaded, "__spec__", None) if loaded else importlib.util.find_spec(package)
        return spec is not None and not (spec.origin or "").startswith(LIBRARY_DIRECTORIES)

    def add_literals(self, *literals: object) -> None:
        self.hash.update(repr(literals).encode())

    def mark_visited(self, value: object, *context: object) -> bool:
        """Returns True on the first visit. Later visits hash a back reference, which terminates cycles."""
        key = (id(value), *context)
        if key in self.visited:
            self.add_literals("seen", self.visited[key][0])
            return False
        self.visited[key] = (len(self.visited), value)
        return True

    def add(self, value: Any, names: tuple[str, ...] = ()) -> None:
        """Hashes `value` recursively. For a user module, only the attributes in `names` are included."""
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            self.add_literals(value)
        elif type(value) in (tuple, list):
            self.add_literals(len(value))
            for item in value:
                self.add(item, names)
        elif isinstance(value, ModuleType):
            if not self.is_user_module(value.__name__):
                self.add_literals(value.__name__)
            elif self.mark_visited(value, names):
                self.add([(name, vars(value)[name]) for name in names if name in vars(value)], names)
        elif self.mark_visited(value):
            self.add_object(value)

    def add_object(self, value: Any) -> None:
        if isinstance(value, FunctionType):
            self.add_function(value)
        elif isinstance(value, CodeType) and "__firstlineno__" in value.co_names:
            self.add((list_class_body_instructions(value), value.co_exceptiontable))
        elif isinstance(value, CodeType):
            self.add((value.co_code, value.co_exceptiontable, value.co_names, value.co_consts))
        elif isinstance(value, type):
            self.add_literals(value.__qualname__)
            if self.is_user_module(value.__module__):
                members = [item for item in vars(value).items() if item[0] not in IGNORED_CLASS_ATTRIBUTES]
                self.add((value.__bases__, members))
        elif type(value) is dict:
            self.add(list(value.items()))
        elif isinstance(value, set | frozenset):
            self.add_literals(sorted(compute_revision(item) for item in value))
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self.add_literals(value.dtype.str, value.shape)
            self.hash.update(value.tobytes())
        elif isinstance(value, property):
            self.add((value.fget, value.fset))
        elif isinstance(value, np.ufunc) and value in self.named_ufuncs and not is_reducible(value):
            self.add(type(value))
        else:
            self.add(get_object_state(value))

    def add_function(self, function: FunctionType) -> None:
        module = function.__globals__.get("__name__")
        if not self.is_user_module(module):
            # A library's decorator may wrap a function of the user's.
            self.add((function.__qualname__, getattr(function, "__wrapped__", None)))
            # A closure that a library returns, such as a solver, may hold the user's data.
            is_closure = "<locals>" in function.__qualname__ and not hasattr(function, "__wrapped__")
            if is_closure and get_top_level_package(module) not in sys.stdlib_module_names:
                for value in get_closure_values(function):
                    self.add(value)
            return
        code_objects = list(walk_code_objects(function.__code__))
        names = tuple(name for code in code_objects for name in code.co_names)
        dependencies: list[object] = [
            function.__code__,
            function.__defaults__,
            function.__kwdefaults__,
            vars(function),
        ]
        dependencies += get_closure_values(function)
        for code in code_objects:
            instructions = [item for item in dis.get_instructions(code) if item.opname != "EXTENDED_ARG"]
            for index, instruction in enumerate(instructions):
                if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                    value = function.__globals__.get(instruction.argval)
                    if isinstance(value, np.ufunc) and value.__name__ == instruction.argval:
                        self.named_ufuncs.add(value)
                    dependencies.append(value)
                elif instruction.opname == "IMPORT_NAME":
                    # Two instructions earlier, LOAD_CONST pushes the level of a relative import.
                    name = "." * (instructions[index - 2].argval or 0) + instruction.argval
                    dependencies.append(
                        self.import_user_module(name, function.__globals__.get("__package__"))
                    )
        self.add(dependencies, names)

    def import_user_module(self, name: str, package: str | None) -> ModuleType | None:
        """Imports the target of a function-local import if it is user code; otherwise returns None."""
        try:
            name = importlib.util.resolve_name(name, package)
            return importlib.import_module(name) if self.is_user_module(name) else None
        except Exception:  # the function raises the same exception when it is called
            return None


def is_reducible(value: Any) -> bool:
    try:
        value.__reduce_ex__(2)
    except Exception:
        return False
    return True


def get_object_state(value: Any) -> object:
    """Returns an object that determines the behaviour of `value`. Raises DigestError if there is none."""
    try:
        if hasattr(value, "__wrapped__"):  # cached and compiled functions, static and class methods
            return value.__wrapped__
        if hasattr(value, "detach") and hasattr(value, "cpu"):  # a tensor's pickle contains its address
            return value.detach().cpu().tolist()
        if hasattr(value, "save_to_buffer"):
            return read_torchscript_archive(value.save_to_buffer())
        if sys.version_info >= (3, 14) and isinstance(value, typing.ForwardRef):  # it holds a namespace
            return value.__forward_arg__
        try:
            reduction = value.__reduce_ex__(2)
        except Exception:
            return get_unpicklable_state(value)
        return [list(element) if isinstance(element, Iterator) else element for element in reduction]
    except Exception as error:
        raise DigestError(f"an object of type {type(value).__qualname__}") from error


def get_unpicklable_state(value: Any) -> object:
    is_output_stream = isinstance(value, io.IOBase) and (value.closed or not value.readable())
    if isinstance(value, STATELESS_TYPES) or is_output_stream:
        return type(value)
    if isinstance(value, MappingProxyType):
        return dict(value) or type(value)
    if type(value) in copyreg.dispatch_table:  # ufuncs and regular expressions
        return copyreg.dispatch_table[type(value)](value)
    # state_dict() omits submodules without weights, and attributes such as a threshold.
    return type(value), value.state_dict(), getattr(value, "__dict__", None)


def read_torchscript_archive(data: bytes) -> list[tuple[str, bytes]]:
    """Returns the code, weights and constants, without the source locations and the archive's unique ID."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [name for name in archive.namelist() if not name.endswith((".debug_pkl", "serialization_id"))]
        return [(name, archive.read(name)) for name in names]
