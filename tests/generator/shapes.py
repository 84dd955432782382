"""Makes a random kernel body. Nothing here knows where an access lands: fitting.py sizes the arrays afterwards."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from random import Random

from .tree import (
    CHECKSUM,
    WARPGROUP,
    Access,
    AccessKind,
    Address,
    Array,
    Binary,
    Call,
    Condition,
    Expression,
    Extra,
    If,
    Jump,
    Kernel,
    Library,
    Loop,
    Point,
    Pointer,
    Role,
    Scalar,
    Space,
    Statement,
    Swap,
    Variable,
    Walk,
    signed,
)

THREAD = Variable("thread")
GRID_THREAD = Binary("+", Binary("*", Variable("block"), Variable("threads")), THREAD)
THREAD_TERMS: list[Expression] = [THREAD, THREAD, GRID_THREAD, Variable("block")]
DEEPEST_LOOP = 3
SPACES: dict[Role, list[Space]] = {
    "input": ["global", "global", "global", "shared", "constant"],
    "indices": ["global"],
    "output": ["global", "global", "shared"],
    "counter": ["global", "global", "shared"],
    "private": ["local"],
}
KINDS: dict[Role, AccessKind] = {"input": "read", "output": "write", "counter": "atomic", "private": "read"}


@dataclass(frozen=True)
class Scope:
    terms: tuple[Expression, ...] = ()  # what indices are made of, innermost last
    depth: int = 0

    def inside(self, *terms: Expression) -> "Scope":
        return replace(self, terms=self.terms + terms, depth=self.depth + 1)


class Shaper:
    def __init__(self, name: str, random: Random, extra: Extra) -> None:
        self.has_calls = extra == "calls"
        self.has_nests = extra == "nests"
        self.random = random
        self.numbers = count(1)
        self.next_line = 1
        self.kernel = Kernel(name, random.choice([1, 1, 2, 3]), random.choice([1, 2, 3, 4, 5, 8, 16, 33]))
        if extra == "setmaxnreg":
            self.kernel.blocks, self.kernel.threads = 1, WARPGROUP
            self.kernel.register_limit = random.choice([24, 40, 64])
        self.written = self.scalar(random.randrange(1, 200))
        self.writes_private = self.chance(0.4)
        self.sums = self.add_array("output", "global", 4)
        self.groups = [
            self.add_group(role) for role in random.choices(list(KINDS), [5, 3, 1, 1.5], k=random.randint(1, 3))
        ]
        self.indices = self.add_array("indices", "global", 4) if self.chance(0.25) else None

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def scalar(self, value: int, as_parameter: float = 0.5) -> Scalar:
        scalar = Scalar(signed(value))
        if self.chance(as_parameter):
            scalar.parameter = f"n{next(self.numbers)}"
            self.kernel.scalars.append(scalar)
        return scalar

    def add_array(self, role: Role, space: Space, width: int) -> Array:
        # A compiler keeps a local array with fixed indices in registers, and its stray accesses are then gone.
        array = Array(f"a{next(self.numbers)}", space, role, width, self.scalar(0, 1 if space == "local" else 0.4))
        array.dynamic = space == "shared" and self.chance(0.3) and not any(one.dynamic for one in self.kernel.arrays)
        array.unsigned_index = self.chance(0.2)
        self.kernel.arrays.append(array)
        return array

    def add_group(self, role: Role) -> list[Array]:
        """Arrays that one pointer may point into."""
        if role == "private":
            # nvcc merges a kernel's local arrays into one, so there is no telling two apart.
            existing = [array for array in self.kernel.arrays if array.space == "local"]
            return existing or [self.add_array(role, "local", 4)]
        width = 4 if role == "counter" else self.random.choice([1, 2, 4, 4, 4, 4, 8, 16])
        return [
            self.add_array(role, self.random.choice(SPACES[role]), width) for _ in range(self.random.choice([1, 1, 2]))
        ]

    def term(self, scope: Scope) -> Expression:
        if scope.terms and self.chance(0.8):
            return scope.terms[-1] if self.chance(0.6) else self.random.choice(scope.terms)
        return self.random.choice(THREAD_TERMS)

    def bent(self, term: Expression) -> Expression:
        """Not linear in the term, so the ends of its range say nothing about what lies between."""
        limit = self.scalar(self.random.choice([1, 3, 7, 15]), 0.3)
        operator = self.random.choice(["&", "&", "%", "min", "max", ">>", "square", "overflow"])
        if operator == "square":
            return Binary("*", term, Binary("-", limit, term))
        if operator == "overflow":
            return Binary(">>", Binary("*", term, self.scalar(0x30000000), wraps=True), Scalar(28))
        return Binary(operator, term, Scalar(1) if operator == ">>" else limit)

    def index(self, scope: Scope) -> Expression:
        index = self.term(scope)
        if self.has_calls and self.chance(0.1):
            index = Library("square" if self.chance(0.5) else "same", index)
        if self.chance(0.2):
            index = self.bent(index)
        if self.chance(0.4):
            index = Binary("*", index, self.scalar(self.random.choice([-3, -1, 0, 2, 2, 3, 4, 5])))
        if self.chance(0.5):
            index = Binary(self.random.choice("++-"), index, self.term(scope))
        if self.chance(0.3):
            index = Binary("+", index, self.scalar(self.random.randint(-4, 4)), wraps=self.chance(0.3))
        return index

    def condition(self, scope: Scope) -> Condition:
        operator = self.random.choice(["<", "<", "<=", ">", ">=", "==", "!="])
        left = self.term(scope) if self.chance(0.6) else self.index(scope)
        return Condition(operator, left, self.scalar(self.random.randint(0, 8)), unsigned=self.chance(0.25))

    def make_access(
        self,
        kind: AccessKind,
        address: Address,
        value: Expression | None = None,
        offsets: tuple[int, ...] = (0,),
        into: str | None = None,
    ) -> Access:
        self.next_line += len(offsets)
        return Access(kind, address, self.next_line - len(offsets), offsets, value, into)

    def access_to(self, address: Address) -> Access:
        array = address.base.targets[0] if isinstance(address.base, Pointer) else address.base
        kind = "write" if array.role == "private" and self.writes_private and self.chance(0.5) else KINDS[array.role]
        value = None if kind == "read" else Variable(CHECKSUM) if array.role == "private" else self.written
        offsets = tuple(self.random.sample(range(-2, 5), self.random.randint(2, 4))) if self.chance(0.3) else (0,)
        return self.make_access(kind, address, value, offsets)

    def access(self, scope: Scope) -> list[Statement]:
        return [self.access_to(Address(self.random.choice(self.random.choice(self.groups)), self.index(scope)))]

    def call(self, scope: Scope) -> list[Statement]:
        arrays = [array for group in self.groups for array in group if array.role == "input" and array.width <= 4]
        if not arrays:
            return self.access(scope)
        array = self.random.choice(arrays)
        # Only a buffer's bounds can be found again on the other side of a function pointer.
        by_pointer = array.space == "global" and self.chance(0.6)
        count = self.scalar(self.random.randint(0, 9 if by_pointer else 3), 0.8)
        self.next_line += 1
        return [Call("pointer" if by_pointer else "recursion", array, self.index(scope), count, self.next_line - 1)]

    def gather(self, scope: Scope) -> list[Statement]:
        if not self.indices:
            return self.access(scope)
        name = f"j{next(self.numbers)}"
        load = self.make_access("read", Address(self.indices, self.index(scope)), into=name)
        inner = replace(scope, terms=(*scope.terms, Variable(name)))
        target = self.random.choice(self.random.choice(self.groups))
        return [load, self.access_to(Address(target, Variable(name))), *self.block(inner, 0, 1)]

    def branch(self, scope: Scope) -> list[Statement]:
        otherwise = self.access(scope) if self.chance(0.3) else []
        return [
            If(self.condition(scope), self.block(scope, 1, 2) if self.chance(0.4) else self.access(scope), otherwise)
        ]

    def store_checksum(self) -> Access:
        return self.make_access("write", Address(self.sums, GRID_THREAD), Variable(CHECKSUM))

    def early_exit(self, scope: Scope) -> list[Statement]:
        has_final_barrier = any(array.space == "shared" and array.role != "input" for array in self.kernel.arrays)
        if scope.depth and self.chance(0.75):
            return [If(self.condition(scope), [Jump("break" if self.chance(0.6) else "continue")])]
        return [] if has_final_barrier else [If(self.condition(scope), [self.store_checksum(), Jump("return")])]

    def step(self) -> Scalar:
        return self.scalar(self.random.choice([1, 1, 1, 1, 2, 3, 4, -1, -1, -2, -3]), 0.3)

    def trips(self, scope: Scope) -> int:
        return self.random.choice([0, 1, 2, 3, 5] if scope.depth else [0, 1, 2, 3, 4, 5, 7, 8, 9, 13, 17])

    def unroll(self) -> int | None:
        return self.random.choice([None, None, None, 1, 2, 4])

    def wrapping_loop(self, scope: Scope) -> list[Statement]:
        """Its counter passes 2^31 or 2^32."""
        counter, step, trips = Variable(f"i{next(self.numbers)}"), self.step(), self.trips(scope)
        edge = self.random.choice([2**31, 2**32])
        first = edge - step.value * self.random.randint(0, trips)
        test = Condition("!=", counter, self.scalar(first + trips * step.value, 0.8))
        # nvcc 13.0 makes a wrong address of an index from which a literal near 2^31 is subtracted.
        origin = self.scalar(first, 1 if edge == 2**31 else 0.8)
        body = self.block(scope.inside(Binary("-", counter, origin, wraps=True)), 1, 3)
        return [Loop(counter.name, self.scalar(first, 0.8), test, step, body, "unsigned", self.unroll())]

    def loop(self, scope: Scope, extra: Callable[[Scope], list[Statement]] = lambda _: []) -> list[Statement]:
        counter, step, trips = Variable(f"i{next(self.numbers)}"), self.step(), self.trips(scope)
        upward = step.value > 0
        operator = self.random.choice(["<", "<", "<=", "!="] if upward else [">", ">=", "!="])
        first = self.random.randint(0, 2) + (0 if upward else -step.value * trips)
        start: Expression = self.scalar(first, 0.3)
        end: Expression = self.scalar(first + trips * step.value, 0.75)
        stride: Expression = step
        if self.chance(0.4):
            start = Binary("+", self.term(scope), start)
            if operator == "!=" or self.chance(0.4):
                end = Binary("+", start, self.scalar(trips * step.value))
            elif upward and self.chance(0.5):
                stride, end = Variable("threads"), self.scalar(trips * self.kernel.threads // 2 + 1, 0.9)
        inner = scope.inside(counter)
        c_type = self.random.choice(["int", "int", "int", "long long", "unsigned"])
        test = Condition(operator, counter, end, unsigned=c_type == "unsigned" and upward)
        return [
            Loop(
                counter.name,
                start,
                test,
                stride,
                self.block(inner, 0, 2) + (extra(inner) or self.access(inner)),
                c_type,
                self.unroll(),
            )
        ]

    def nest(self, scope: Scope) -> list[Statement]:
        """Loops in a loop, with an index that follows both counters, as a matrix's does."""

        def cell(inner: Scope) -> list[Statement]:
            row = Binary("*", inner.terms[-2], self.scalar(self.random.choice([-5, -1, 1, 2, 3, 8])))
            index = Binary(self.random.choice("++-"), row, self.index(inner))
            access = self.access_to(Address(self.random.choice(self.random.choice(self.groups)), index))
            return [If(self.condition(scope), [access])] if self.chance(0.2) else [access]

        def rows(outer: Scope) -> list[Statement]:
            return [statement for _ in range(self.random.choice([1, 1, 2])) for statement in self.loop(outer, cell)]

        return self.loop(scope, rows)

    def new_pointer(self, scope: Scope, group: list[Array]) -> tuple[Pointer, Point]:
        pointer = Pointer(f"p{next(self.numbers)}", group)
        self.kernel.pointers.append(pointer)
        first, second = (Address(self.random.choice(group), self.index(scope)) for _ in range(2))
        return pointer, Point(pointer, first, self.condition(scope), second) if self.chance(0.3) else Point(
            pointer, first
        )

    def use(self, scope: Scope, pointer: Pointer) -> list[Statement]:
        access = self.access_to(Address(pointer, Scalar(0) if self.chance(0.7) else self.index(scope)))
        return [If(self.condition(scope), [access])] if self.chance(0.2) else [access]

    def walk(self, scope: Scope) -> list[Statement]:
        pointer, point = self.new_pointer(scope, self.random.choice(self.groups))
        step = self.step()
        # The end may lie before the array, which in the other spaces can be below address 0.
        ordered = step.value > 0 or all(array.space == "global" for array in pointer.targets)
        operator = ("<" if step.value > 0 else ">") if ordered and self.chance(0.5) else "!="
        inner = scope.inside()
        body = self.block(inner, 0, 1) + self.use(inner, pointer)
        return [
            point,
            Walk(pointer, operator, self.scalar(self.trips(scope) * step.value, 0.8), step, body, self.unroll()),
        ]

    def pointer_loop(self, scope: Scope) -> list[Statement]:
        """A counted loop in which two pointers move, swap, or jump to another array."""
        group = self.random.choice(self.groups)
        (first, set_first), (second, set_second) = self.new_pointer(scope, group), self.new_pointer(scope, group)

        def moves(inner: Scope) -> list[Statement]:
            advance = Point(first, Address(first, self.step()))
            jump = Point(first, Address(self.random.choice(group), self.index(inner)))
            choices: list[Statement] = [
                advance,
                Swap(first, second),
                If(self.condition(inner), [self.random.choice([advance, jump])]),
            ]
            statements = self.use(inner, first) + self.random.choices(choices, [4, 2, 2], k=self.random.randint(1, 2))
            self.random.shuffle(statements)
            return statements

        return [set_first, set_second, *self.loop(scope, moves), *(self.use(scope, first) if self.chance(0.3) else [])]

    def block(self, scope: Scope, fewest: int, most: int) -> list[Statement]:
        looping = [12, 2, 0.5, 0][min(scope.depth, DEEPEST_LOOP)]
        makers: dict[Callable[[Scope], list[Statement]], float] = {
            self.access: 5,
            self.branch: 2.5,
            self.early_exit: 1.5,
            self.gather: 1,
            self.loop: looping,
            self.nest: 30 * (self.has_nests and not scope.depth),
            self.wrapping_loop: looping / 6,
            self.walk: looping / 4,
            self.pointer_loop: looping / 3,
            self.call: 6 * self.has_calls,
        }
        chosen = self.random.choices(list(makers), list(makers.values()), k=self.random.randint(fewest, most))
        return [statement for maker in chosen for statement in maker(scope)]
