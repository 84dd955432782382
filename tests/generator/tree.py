"""The small language in which kernels are generated. Every integer is 32 bits wide, and signed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

Space = Literal["global", "shared", "local", "constant"]
AccessKind = Literal["read", "write", "atomic"]
# Only `private` arrays are both read and written while order could matter, so that results don't depend on timing.
Role = Literal["input", "indices", "output", "counter", "private"]
# What a kernel has beyond the usual loops and accesses.
Extra = Literal["nothing", "calls", "nests", "setmaxnreg"]

WARPGROUP = 128
CHECKSUM = "sum"
CHECKSUM_FACTOR = 31


@dataclass(eq=False)
class Scalar:
    """A number that the kernel gets as a parameter, or has as a literal."""

    value: int
    parameter: str | None = None


@dataclass(frozen=True)
class Variable:
    """A loop counter, a loaded index, or one of `thread`, `threads` and `block`."""

    name: str


@dataclass(frozen=True)
class Binary:
    operator: str  # + - * & % >> min max; the remainder is unsigned
    left: Expression
    right: Expression
    wraps: bool = False  # otherwise it never overflows, and a compiler may count on that


@dataclass(frozen=True)
class Library:
    """A whole number from 0 to 7, or its square, computed in doubles by functions that have slow paths."""

    function: Literal["square", "same"]
    operand: Expression


Expression = Scalar | Variable | Binary | Library


@dataclass(frozen=True)
class Condition:
    operator: str
    left: Expression
    right: Expression
    unsigned: bool = False


@dataclass(eq=False)
class Array:
    name: str
    space: Space
    role: Role
    width: int  # of an element, in bytes
    bias: Scalar  # added to every index, and chosen last, so that the lowest element touched is the first
    dynamic: bool = False  # shared memory that the launch sizes
    unsigned_index: bool = False
    size: int = 0  # in bytes
    skipped: int = 0  # elements of a global array before the one that the kernel's parameter points to
    contents: bytes = b""


@dataclass(eq=False)
class Pointer:
    name: str
    targets: list[Array]  # alike in role and width

    @property
    def width(self) -> int:
        return self.targets[0].width


@dataclass(frozen=True)
class Address:
    base: Array | Pointer
    index: Expression
    biased: bool = True


@dataclass(frozen=True)
class Access:
    """One access for each offset, on lines that count up from `line`. Reads go into the checksum."""

    kind: AccessKind
    address: Address
    line: int
    offsets: tuple[int, ...] = (0,)
    value: Expression | None = None  # to write or add
    into: str | None = None  # the variable that a read sets instead


@dataclass(frozen=True)
class Call:
    """Calls a function of its own, which reads `count` elements into the checksum, last first, all on one line."""

    route: Literal["pointer", "recursion"]  # it is called through a pointer, or calls itself for each element
    array: Array
    index: Expression
    count: Scalar
    line: int


@dataclass(frozen=True)
class Point:
    """Sets a pointer, to `otherwise` if there is a condition and it fails."""

    pointer: Pointer
    address: Address
    condition: Condition | None = None
    otherwise: Address | None = None


@dataclass(frozen=True)
class Swap:
    first: Pointer
    second: Pointer


@dataclass(frozen=True)
class If:
    condition: Condition
    then: list[Statement]
    otherwise: list[Statement] = field(default_factory=list)


@dataclass(frozen=True)
class Loop:
    counter: str
    start: Expression
    test: Condition
    step: Expression
    body: list[Statement]
    c_type: str = "int"
    unroll: int | None = None


@dataclass(frozen=True)
class Walk:
    """A loop that moves a pointer by `step` until it has gone `distance` elements."""

    pointer: Pointer
    operator: str
    distance: Expression
    step: Expression
    body: list[Statement]
    unroll: int | None = None


@dataclass(frozen=True)
class Jump:
    kind: Literal["break", "continue", "return"]


Statement = Access | Call | Point | Swap | If | Loop | Walk | Jump


@dataclass
class Kernel:
    name: str
    blocks: int
    threads: int
    arrays: list[Array] = field(default_factory=list)
    pointers: list[Pointer] = field(default_factory=list)
    scalars: list[Scalar] = field(default_factory=list)  # those that are parameters
    phases: list[list[Statement]] = field(default_factory=list)  # with a barrier between each two
    dynamic_shared_size: int = 0
    register_limit: int = 0  # to which the kernel lowers its registers with setmaxnreg, or 0

    @property
    def buffers(self) -> list[Array]:
        """The first parameters, which the scalars follow."""
        return [array for array in self.arrays if array.space == "global"]


def signed(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31
