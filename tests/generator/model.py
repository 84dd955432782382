"""Runs a kernel's tree, thread by thread, to learn what it touches and what it computes."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from .tree import (
    CHECKSUM,
    CHECKSUM_FACTOR,
    Access,
    AccessKind,
    Address,
    Array,
    Binary,
    Call,
    Condition,
    Expression,
    If,
    Jump,
    Kernel,
    Library,
    Loop,
    Point,
    Pointer,
    Scalar,
    Statement,
    Swap,
    Walk,
    signed,
)

OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    ">>": operator.rshift,
    "%": lambda left, right: left % 2**32 % right,
    "min": min,
    "max": max,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
MAX_STEPS = 12_000


class TooLongError(Exception):
    pass


class Touch(NamedTuple):
    array: Array
    element: int
    kind: AccessKind
    line: int

    @property
    def offset(self) -> int:
        return self.element * self.array.width

    @property
    def is_bad(self) -> bool:
        return not 0 <= self.offset <= self.array.size - self.array.width


def index_entry(element: int) -> int:
    """What an array of indices holds, by the element's number before its bias."""
    return (element * element + 5 * element) % 11 - 2


@dataclass
class Outcome:
    touches: set[Touch] = field(default_factory=set)
    memory: dict[Array, bytearray] = field(default_factory=dict)
    steps: int = 0


@dataclass
class Thread:
    outcome: Outcome
    memory: dict[Array, bytearray]
    variables: dict[str, int]
    pointers: dict[Pointer, tuple[Array, int]] = field(default_factory=dict)

    def value(self, expression: Expression) -> int:
        if isinstance(expression, Scalar):
            return expression.value
        if isinstance(expression, Binary):
            return signed(OPERATORS[expression.operator](self.value(expression.left), self.value(expression.right)))
        if isinstance(expression, Library):
            return (self.value(expression.operand) & 7) ** (2 if expression.function == "square" else 1)
        return self.variables[expression.name]

    def holds(self, condition: Condition) -> bool:
        left, right = self.value(condition.left), self.value(condition.right)
        if condition.unsigned:
            left, right = left % 2**32, right % 2**32
        return bool(OPERATORS[condition.operator](left, right))

    def place(self, address: Address) -> tuple[Array, int]:
        base = address.base
        if isinstance(base, Pointer):
            array, start = self.pointers[base]
        else:
            array, start = base, base.skipped + (base.bias.value if address.biased else 0)
        return array, start + self.value(address.index)

    def access(self, access: Access, touch: Touch) -> None:
        self.outcome.touches.add(touch)
        array = touch.array
        if access.into:
            self.variables[access.into] = index_entry(touch.element - array.skipped - array.bias.value)
        if access.into or touch.is_bad:
            return
        memory, lane = self.memory[array], min(array.width, 4)
        for at in range(touch.offset, touch.offset + array.width, lane):
            old = int.from_bytes(memory[at : at + lane], "little")
            if access.value is None:
                self.variables[CHECKSUM] = signed(self.variables[CHECKSUM] * CHECKSUM_FACTOR + old)
            else:
                new = self.value(access.value) + (old if access.kind == "atomic" else 0)
                memory[at : at + lane] = (new % 256**lane).to_bytes(lane, "little")

    def repeat(self, body: list[Statement], goes_on: Callable[[], bool], advance: Callable[[], None]) -> str | None:
        while goes_on():
            jump = self.run(body)
            if jump in ("break", "return"):
                return jump if jump == "return" else None
            advance()
        return None

    def loop(self, loop: Loop) -> str | None:
        def advance() -> None:
            self.variables[loop.counter] = signed(self.variables[loop.counter] + self.value(loop.step))

        self.variables[loop.counter] = self.value(loop.start)
        return self.repeat(loop.body, lambda: self.holds(loop.test), advance)

    def walk(self, walk: Walk) -> str | None:
        def advance() -> None:
            self.pointers[walk.pointer] = self.place(Address(walk.pointer, walk.step))

        end = self.place(Address(walk.pointer, walk.distance))[1]
        return self.repeat(
            walk.body, lambda: bool(OPERATORS[walk.operator](self.pointers[walk.pointer][1], end)), advance
        )

    def execute(self, statement: Statement) -> str | None:
        match statement:
            case Access():
                array, element = self.place(statement.address)
                for line, offset in enumerate(statement.offsets, statement.line):
                    self.access(statement, Touch(array, element + offset, statement.kind, line))
            case Call(_, array, index, count, line):
                read = Access("read", Address(array, index), line)
                for offset in reversed(range(count.value)):
                    self.access(read, Touch(array, self.place(read.address)[1] + offset, "read", line))
            case Point(pointer, address, condition, otherwise):
                chosen = otherwise if condition and otherwise and not self.holds(condition) else address
                self.pointers[pointer] = self.place(chosen)
            case Swap(first, second):
                self.pointers[first], self.pointers[second] = self.pointers[second], self.pointers[first]
            case If(condition, then, otherwise):
                return self.run(then if self.holds(condition) else otherwise)
            case Loop():
                return self.loop(statement)
            case Walk():
                return self.walk(statement)
            case Jump(kind):
                return kind
        return None

    def run(self, statements: list[Statement]) -> str | None:
        """Returns the kind of the jump that left them, if one did."""
        self.outcome.steps += 1 + len(statements)
        if self.outcome.steps > MAX_STEPS:
            raise TooLongError
        for statement in statements:
            if jump := self.execute(statement):
                return jump
        return None


def fresh_memory(kernel: Kernel, *spaces: str) -> dict[Array, bytearray]:
    return {array: bytearray(array.contents or array.size) for array in kernel.arrays if array.space in spaces}


def run_model(kernel: Kernel) -> Outcome:
    """A bad access is noted and skipped, so only a correct kernel's memory is what a device would leave."""
    outcome = Outcome(memory=fresh_memory(kernel, "global", "constant"))
    for block in range(kernel.blocks):
        memory = outcome.memory | fresh_memory(kernel, "shared")
        common = {"threads": kernel.threads, "block": block, CHECKSUM: 0}
        threads = [
            Thread(outcome, memory | fresh_memory(kernel, "local"), {**common, "thread": number})
            for number in range(kernel.threads)
        ]
        for phase in kernel.phases:
            threads = [thread for thread in threads if thread.run(phase) != "return"]
    return outcome
