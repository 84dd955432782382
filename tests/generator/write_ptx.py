"""Writes kernels as PTX, in forms that nvcc seldom makes: reassigned registers, predicated accesses, tests on top."""

from collections import Counter
from collections.abc import Callable
from random import Random

from .tree import (
    CHECKSUM,
    CHECKSUM_FACTOR,
    Access,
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
    Variable,
    Walk,
)

HEADER = '.version 7.8\n.target sm_75\n.address_size 64\n.file 1 "generated.cu"\n'
OPCODES = {
    "+": "add.s32",
    "-": "sub.s32",
    "*": "mul.lo.s32",
    "&": "and.b32",
    "%": "rem.u32",
    ">>": "shr.s32",
    "min": "min.s32",
    "max": "max.s32",
}
COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
ACCESS_TYPES = {1: "u8", 2: "u16", 4: "u32", 8: "v2.u32", 16: "v4.u32"}
SPACES = {"global": ".global", "shared": ".shared", "local": ".local", "constant": ".const"}
REGISTER_TYPES = {"%p": "pred", "%r": "b32", "%rd": "b64", "%fd": "f64"}
SPECIAL_REGISTERS = {"thread": "%tid.x", "threads": "%ntid.x", "block": "%ctaid.x"}
GENERIC = ""
PARAMETERS = ".param .b64 p, .param .b32 n, .param .b32 sum"
FUNCTION = """.func (.param .b32 result) {name}({parameters})
{{
    .reg .b64 %p, %next; .reg .b32 %n, %sum, %seen; .reg .pred %none;
    ld.param.b64 %p, [p]; ld.param.b32 %n, [n]; ld.param.b32 %sum, [sum];
    .loc 1 {line} 0
AGAIN:
    setp.eq.s32 %none, %n, 0; @%none bra DONE; sub.s32 %n, %n, 1;
    {step}
DONE:
    st.param.b32 [result], %sum; ret;
}}"""
STEPS = {
    "pointer": "mad.wide.s32 %next, %n, {width}, %p; ld.{type} %seen, [%next]; {add} bra AGAIN;",
    "recursion": "add.s64 %next, %p, {width}; call (%sum), {name}, (%next, %n, %sum); ld.{type} %seen, [%p]; {add}",
}


class PtxWriter:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.random = Random(kernel.name)
        self.lines: list[str] = []
        self.functions: list[str] = []
        self.counts: Counter[str] = Counter()
        self.registers: dict[object, str] = {}
        self.exits: list[dict[str, str]] = []  # where each jump goes, for each loop that we are in
        self.spaces = {pointer: self.common_space(pointer.targets) for pointer in kernel.pointers}

    def common_space(self, arrays: list[Array]) -> str:
        """The same for all pointers into these arrays, as they may be swapped."""
        spaces = {array.space for array in arrays}
        return SPACES[spaces.pop()] if len(spaces) == 1 and arrays[0].size % 5 else GENERIC

    def new(self, prefix: str) -> str:
        self.counts[prefix] += 1
        return f"{prefix}{self.counts[prefix]}"

    def emit(self, opcode: str, *operands: object) -> None:
        self.lines.append(f"    {opcode} {', '.join(map(str, operands))};")

    def result(self, prefix: str, opcode: str, *operands: object) -> str:
        register = self.new(prefix)
        self.emit(opcode, register, *operands)
        return register

    def register(self, key: object, prefix: str = "%r") -> str:
        if key not in self.registers:
            self.registers[key] = self.new(prefix)
        return self.registers[key]

    def value(self, expression: Expression) -> str:
        if isinstance(expression, Scalar):
            return self.registers[expression] if expression.parameter else str(expression.value)
        if isinstance(expression, Variable):
            return self.register(expression.name)
        if isinstance(expression, Library):
            return self.library(expression)
        return self.result(
            "%r", OPCODES[expression.operator], self.value(expression.left), self.value(expression.right)
        )

    def library(self, library: Library) -> str:
        """ptxas itself turns a square root or a division of doubles into a call."""
        x = self.result("%fd", "cvt.rn.f64.s32", self.result("%r", "and.b32", self.value(library.operand), 7))
        square = self.result("%fd", "mul.rn.f64", x, x)
        if library.function == "same":
            return self.result("%r", "cvt.rni.s32.f64", self.result("%fd", "sqrt.rn.f64", square))
        third = self.result("%fd", "div.rn.f64", square, "3.0")
        return self.result("%r", "cvt.rni.s32.f64", self.result("%fd", "mul.rn.f64", third, "3.0"))

    def in_register(self, expression: Expression) -> str:
        value = self.value(expression)
        return value if value.startswith("%") else self.result("%r", "mov.u32", value)

    def condition(self, condition: Condition) -> str:
        opcode = f"setp.{COMPARISONS[condition.operator]}.{'u32' if condition.unsigned else 's32'}"
        return self.result("%p", opcode, self.value(condition.left), self.value(condition.right))

    def symbol(self, array: Array) -> str:
        return f"{self.kernel.name}_{array.name}"

    def base(self, array: Array, space: str) -> str:
        if array.space == "global":
            return self.registers[array, space]
        address = self.result("%rd", "mov.u64", self.symbol(array))
        return address if space else self.result("%rd", f"cvta{SPACES[array.space]}.u64", address)

    def add_scaled(self, target: str, base: str, index: Expression, width: int, sign: str = "s32") -> str:
        if isinstance(index, Scalar) and not index.parameter:
            self.emit("add.s64", target, base, index.value * width)
            return target
        register, form = self.value(index), self.random.randrange(3)
        if form == 0:
            self.emit(f"mad.wide.{sign}", target, register, width, base)
            return target
        if form == 1:
            scaled = self.result("%rd", f"mul.wide.{sign}", register, width)
        else:
            scaled = self.result("%rd", f"cvt.{sign[0]}64.{sign}", register)
            scaled = self.result("%rd", "shl.b64", scaled, width.bit_length() - 1) if width > 1 else scaled
        self.emit("add.s64", target, *self.random.sample([base, scaled], 2))
        return target

    def address(self, address: Address, space: str, target: str, *, may_be_unsigned: bool = False) -> str:
        base, index = address.base, address.index
        if isinstance(base, Pointer):
            return self.add_scaled(target, self.register(base, "%rd"), index, base.width)
        start = self.base(base, space)
        unsigned = may_be_unsigned and base.unsigned_index
        if address.biased and (unsigned or self.random.random() < 0.5):
            index = Binary("+", index, base.bias)
        elif address.biased:
            start = self.add_scaled(self.new("%rd"), start, base.bias, base.width)
        return self.add_scaled(target, start, index, base.width, "u32" if unsigned else "s32")

    def access_address(self, access: Access) -> tuple[str, str]:
        base, index = access.address.base, access.address.index
        if isinstance(base, Pointer):
            unmoved = isinstance(index, Scalar) and not index.parameter and index.value == 0
            space = self.spaces[base]
            return space, self.registers[base] if unmoved else self.address(access.address, space, self.new("%rd"))
        space = SPACES[base.space] if self.random.random() < 0.85 else GENERIC
        if space == ".shared" and self.random.random() < 0.8:
            element = self.value(Binary("+", index, base.bias) if access.address.biased else index)
            return space, self.result(
                "%r", "mad.lo.s32", element, base.width, self.result("%r", "mov.u32", self.symbol(base))
            )
        return space, self.address(access.address, space, self.new("%rd"), may_be_unsigned=0 in access.offsets)

    def access(self, access: Access, guard: str = "") -> None:
        (space, address), width = self.access_address(access), access.address.base.width
        lanes, checksum = max(width // 4, 1), self.register(CHECKSUM)
        for line, offset in enumerate(access.offsets, access.line):
            values = (
                [self.in_register(access.value)] * lanes if access.value else [self.new("%r") for _ in range(lanes)]
            )
            data = self.register(access.into) if access.into else f"{{{', '.join(values)}}}" if lanes > 1 else values[0]
            place = f"[{address}+{offset * width}]"
            self.lines.append(f"    .loc 1 {line} 0")
            if access.kind == "read":
                self.emit(f"{guard}ld{space}.{ACCESS_TYPES[width]}", data, place)
                for value in [] if access.into else values:
                    self.emit(f"{guard}mad.lo.s32", checksum, checksum, CHECKSUM_FACTOR, value)
            elif access.kind == "write":
                self.emit(f"{guard}st{space}.{ACCESS_TYPES[width]}", place, data)
            elif line % 2:
                self.emit(f"{guard}red{space}.add.u32", place, data)
            else:
                self.result("%r", f"{guard}atom{space}.add.u32", place, data)

    def call(self, call: Call) -> None:
        name, width, checksum = f"{self.kernel.name}_function{call.line}", call.array.width, self.register(CHECKSUM)
        add = f"mad.lo.s32 %sum, %sum, {CHECKSUM_FACTOR}, %seen;"
        step = STEPS[call.route].format(name=name, width=width, type=ACCESS_TYPES[width], add=add)
        self.functions.append(FUNCTION.format(name=name, parameters=PARAMETERS, line=call.line, step=step))
        start = self.address(Address(call.array, call.index), GENERIC, self.new("%rd"))
        arguments = f"({start}, {self.in_register(call.count)}, {checksum})"
        if call.route == "recursion":
            self.emit("call", f"({checksum})", name, arguments)
            return
        self.functions.append(f".global .u64 {name}_pointer = {name};")
        target, prototype = self.result("%rd", "ld.global.u64", f"[{name}_pointer]"), self.new("L")
        self.lines.append(
            f"{prototype}: .callprototype (.param .b32 _) _ (.param .b64 _, .param .b32 _, .param .b32 _);"
        )
        self.emit("call", f"({checksum})", target, arguments, prototype)

    def point(self, point: Point) -> None:
        target, space = self.register(point.pointer, "%rd"), self.spaces[point.pointer]
        if point.condition and point.otherwise:
            choices = [self.address(address, space, self.new("%rd")) for address in (point.address, point.otherwise)]
            self.emit("selp.b64", target, *choices, self.condition(point.condition))
        else:
            self.address(point.address, space, target)

    def branch(self, branch: If) -> None:
        predicate, first = self.condition(branch.condition), branch.then[0] if len(branch.then) == 1 else None
        if isinstance(first, Jump) and self.exits:
            self.emit(f"@{predicate} bra", self.exits[-1][first.kind])
        elif isinstance(first, Access) and not branch.otherwise and self.random.random() < 0.7:
            self.access(first, f"@{predicate} ")
        else:
            otherwise, end = self.new("L"), self.new("L")
            self.emit(f"@!{predicate} bra", otherwise)
            self.block(branch.then)
            if branch.otherwise:
                self.emit("bra", end)
            self.lines.append(f"{otherwise}:")
            self.block(branch.otherwise)
            self.lines.append(f"{end}:")

    def repeat(self, test: Callable[[], str], body: list[Statement], advance: Callable[[], object]) -> None:
        top, exits = self.new("L"), {"continue": self.new("L"), "break": self.new("L")}
        tests_on_top = self.random.random() < 0.3
        self.lines += [f"{top}:"] * tests_on_top
        self.emit(f"@!{test()} bra", exits["break"])
        self.lines += [f"{top}:"] * (not tests_on_top)
        self.exits.append(exits)
        self.block(body)
        self.exits.pop()
        self.lines.append(f"{exits['continue']}:")
        advance()
        self.emit("bra" if tests_on_top else f"@{test()} bra", top)
        self.lines.append(f"{exits['break']}:")

    def loop(self, loop: Loop) -> None:
        counter = self.register(loop.counter)
        self.emit("mov.u32", counter, self.value(loop.start))
        test = Condition(loop.test.operator, loop.test.left, Variable(f"{loop.counter}_end"), loop.test.unsigned)
        self.registers[f"{loop.counter}_end"] = self.value(loop.test.right)
        step = self.value(loop.step)
        self.repeat(lambda: self.condition(test), loop.body, lambda: self.emit("add.s32", counter, counter, step))

    def walk(self, walk: Walk) -> None:
        pointer, width = self.registers[walk.pointer], walk.pointer.width
        end = self.add_scaled(self.new("%rd"), pointer, walk.distance, width)
        self.repeat(
            lambda: self.result("%p", f"setp.{COMPARISONS[walk.operator]}.s64", pointer, end),
            walk.body,
            lambda: self.add_scaled(pointer, pointer, walk.step, width),
        )

    def block(self, statements: list[Statement]) -> None:
        for statement in statements:
            match statement:
                case Access():
                    self.access(statement)
                case Call():
                    self.call(statement)
                case Point():
                    self.point(statement)
                case Swap(first, second):
                    held = self.result("%rd", "mov.b64", self.registers[first])
                    self.emit("mov.b64", self.registers[first], self.registers[second])
                    self.emit("mov.b64", self.registers[second], held)
                case If():
                    self.branch(statement)
                case Loop():
                    self.loop(statement)
                case Walk():
                    self.walk(statement)
                case Jump(kind):
                    self.emit("ret") if kind == "return" else self.emit("bra", self.exits[-1][kind])

    def declaration(self, array: Array) -> str:
        head = f"{SPACES[array.space]} .align {16 if array.dynamic else array.width} .b8 {self.symbol(array)}"
        if array.dynamic:
            return f".extern {head}[];"
        return f"{head}[{array.size}]" + (f" = {{{', '.join(map(str, array.contents))}}};" if array.contents else ";")

    def load_parameters(self) -> None:
        for array in self.kernel.buffers:
            generic = self.registers[array, GENERIC] = self.result("%rd", "ld.param.u64", f"[{array.name}]")
            self.registers[array, ".global"] = self.result("%rd", "cvta.to.global.u64", generic)
        for scalar in self.kernel.scalars:
            self.registers[scalar] = self.result("%r", "ld.param.u32", f"[{scalar.parameter}]")
        for name, source in {**SPECIAL_REGISTERS, CHECKSUM: "0"}.items():
            self.emit("mov.u32", self.register(name), source)

    def text(self) -> str:
        kernel = self.kernel
        self.load_parameters()
        for number, phase in enumerate(kernel.phases):
            self.lines += ["    bar.sync 0;"] * (number > 0)
            self.block(phase)
        outside = [array for array in kernel.arrays if array.space == "constant" or array.dynamic]
        inside = [array for array in kernel.arrays if array.space != "global" and array not in outside]
        parameters = [f".param .u64 {array.name}" for array in kernel.buffers]
        parameters += [f".param .u32 {scalar.parameter}" for scalar in kernel.scalars]
        lines = [*map(self.declaration, outside), f".visible .entry {kernel.name}({', '.join(parameters)})", "{"]
        lines += [f"    .reg .{kind} {prefix}<{self.counts[prefix] + 1}>;" for prefix, kind in REGISTER_TYPES.items()]
        lines += [f"    {self.declaration(array)}" for array in inside]
        return "\n".join([*self.functions, *lines, *self.lines, "    ret;", "}", ""])


def write_ptx(kernels: list[Kernel]) -> str:
    return "\n".join([HEADER, *(PtxWriter(kernel).text() for kernel in kernels)])
