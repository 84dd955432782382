"""Writes kernels as CUDA C, so that the checks meet the loops that nvcc really makes."""

from .tree import (
    CHECKSUM,
    CHECKSUM_FACTOR,
    WARPGROUP,
    Access,
    Address,
    Array,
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

TYPES = {1: "unsigned char", 2: "unsigned short", 4: "unsigned", 8: "uint2", 16: "uint4"}
LANES = {8: [".x", ".y"], 16: [".x", ".y", ".z", ".w"]}
# An argument as large as this takes the slow path of sin and cos, which has a local array and a global table.
LIBRARY = """
static __device__ __forceinline__ int square(int x) { return (int)rint(pow((double)(x & 7), 2.0)); }
static __device__ __forceinline__ int same(int x) {
    double angle = (x & 7) * 1e10, sine = sin(angle), cosine = cos(angle);
    return (int)rint((x & 7) / (sine * sine + cosine * cosine));
}
"""


def initialiser(array: Array) -> str:
    lane = min(array.width, 4)
    return ", ".join(
        f"{int.from_bytes(array.contents[at : at + lane], 'little')}u" for at in range(0, array.size, lane)
    )


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


class CudaWriter:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.unsigned_variables = {CHECKSUM}
        self.functions: list[str] = []

    def name(self, base: Array | Pointer) -> str:
        outside = isinstance(base, Array) and (base.space == "constant" or base.dynamic)
        return f"{self.kernel.name}_{base.name}" if outside else base.name

    def value(self, expression: Expression) -> str:
        if isinstance(expression, Scalar):
            return expression.parameter or (
                str(expression.value) if expression.value >= 0 else f"(int){expression.value}"
            )
        if isinstance(expression, Variable):
            return f"(int){expression.name}" if expression.name in self.unsigned_variables else expression.name
        if isinstance(expression, Library):
            return f"{expression.function}({self.value(expression.operand)})"
        left, right, operator = self.value(expression.left), self.value(expression.right), expression.operator
        if operator in ("min", "max"):
            return f"{operator}((int){left}, (int){right})"
        if expression.wraps or operator == "%":
            return f"(int)((unsigned){left} {operator} (unsigned){right})"
        return f"({left} {operator} {right})"

    def condition(self, condition: Condition) -> str:
        cast = "(unsigned)" if condition.unsigned else ""
        return f"{cast}{self.value(condition.left)} {condition.operator} {cast}{self.value(condition.right)}"

    def address(self, address: Address, offset: int = 0) -> str:
        base, terms = address.base, [self.value(address.index)]
        if isinstance(base, Array) and address.biased:
            terms.append(self.value(base.bias))
        index = " + ".join(terms + [str(offset)] * bool(offset))
        return f"{self.name(base)}[{index}]"

    def element(self, address: Address, offset: int) -> str:
        element = self.address(address, offset)
        if isinstance(address.base, Array) and address.base.unsigned_index:
            return element.replace("[", "[(unsigned)(", 1).removesuffix("]") + ")]"
        return element

    def access(self, access: Access, offset: int) -> str:
        element, width = self.element(access.address, offset), access.address.base.width
        lanes = LANES.get(width, [""])
        if access.into:
            return f"int {access.into} = {element};"
        if access.value is None:
            sums = " ".join(f"{CHECKSUM} = {CHECKSUM} * {CHECKSUM_FACTOR} + seen{lane};" for lane in lanes)
            return f"{{ {TYPES[width]} seen = {element}; {sums} }}"
        value = self.value(access.value)
        if access.kind == "atomic":
            return f"atomicAdd(&{element}, {value});"
        return (
            f"{element} = make_{TYPES[width]}({', '.join([value] * len(lanes))});"
            if width in LANES
            else f"{element} = {value};"
        )

    def call(self, call: Call) -> str:
        name = f"{self.kernel.name}_function{call.line}"
        if call.route == "pointer":
            body = f"for (int k = n - 1; k >= 0; k--) sum = sum * {CHECKSUM_FACTOR} + p[k]; return sum;"
        else:
            body = f"return n ? {name}(p + 1, n - 1, sum) * {CHECKSUM_FACTOR} + *p : sum;"
        parameters = f"const {TYPES[call.array.width]} *p, int n, unsigned sum"
        self.functions.append(f"__device__ __noinline__ unsigned {name}({parameters}) {{ {body} }}")
        if call.route == "pointer":
            self.functions.append(f"__device__ auto {name}_pointer = {name};")
            name += "_pointer"
        start = self.address(Address(call.array, call.index))
        return f"{CHECKSUM} = {name}(&{start}, {self.value(call.count)}, {CHECKSUM});"

    def repeated(self, head: str, unroll: int | None, body: list[Statement]) -> list[str]:
        return [f"#pragma unroll {unroll}"] * bool(unroll) + [f"for ({head}) {{", *self.block(body), "}"]

    def loop(self, loop: Loop) -> list[str]:
        if loop.c_type == "unsigned":
            self.unsigned_variables.add(loop.counter)
        start, step = self.value(loop.start), self.value(loop.step)
        head = f"{loop.c_type} {loop.counter} = {start}; {self.condition(loop.test)}; {loop.counter} += {step}"
        return self.repeated(head, loop.unroll, loop.body)

    def walk(self, walk: Walk) -> list[str]:
        name = walk.pointer.name
        end = f"auto *{name}_end = {name} + {self.value(walk.distance)}"
        head = f"{end}; {name} {walk.operator} {name}_end; {name} += {self.value(walk.step)}"
        return self.repeated(head, walk.unroll, walk.body)

    def point(self, point: Point) -> str:
        target = f"&{self.address(point.address)}"
        if point.condition and point.otherwise:
            target = f"{self.condition(point.condition)} ? {target} : &{self.address(point.otherwise)}"
        return f"{point.pointer.name} = {target};"

    def statement(self, statement: Statement) -> list[str]:
        match statement:
            case Access():
                return [self.access(statement, offset) for offset in statement.offsets]
            case Call() | Point():
                return [self.call(statement) if isinstance(statement, Call) else self.point(statement)]
            case Swap(first, second):
                return [f"{{ auto *held = {first.name}; {first.name} = {second.name}; {second.name} = held; }}"]
            case If(condition, then, otherwise):
                rest = ["} else {", *self.block(otherwise)] if otherwise else []
                return [f"if ({self.condition(condition)}) {{", *self.block(then), *rest, "}"]
            case Loop() | Walk():
                return self.loop(statement) if isinstance(statement, Loop) else self.walk(statement)
            case Jump(kind):
                return [f"{kind};"]

    def block(self, statements: list[Statement]) -> list[str]:
        return indented([line for statement in statements for line in self.statement(statement)])

    def declaration(self, array: Array) -> str:
        declarator = f"{TYPES[array.width]} {self.name(array)}"
        count = array.size // array.width
        if array.space == "global":
            restricted = array.role == "input" and array.size % 3 == 0
            return (
                f"const {TYPES[array.width]} *__restrict__ {array.name}"
                if restricted
                else f"{TYPES[array.width]} *{array.name}"
            )
        if array.space == "constant":
            return f"__constant__ {declarator}[{count}] = {{{initialiser(array)}}};"
        if array.dynamic:
            return f"extern __shared__ {declarator}[];"
        return f"{'__shared__ ' * (array.space == 'shared')}{declarator}[{count}];"

    def text(self) -> str:
        kernel = self.kernel
        parameters = [self.declaration(array) for array in kernel.buffers] + [
            f"int {one.parameter}" for one in kernel.scalars
        ]
        lines = [self.declaration(array) for array in kernel.arrays if array.space == "constant"]
        bounds = f"__launch_bounds__({WARPGROUP}, 1) " if kernel.register_limit else ""
        lines += [f'extern "C" __global__ void {bounds}{kernel.name}({", ".join(parameters)})', "{"]
        if kernel.register_limit:
            lines.append(f'    asm volatile("setmaxnreg.dec.sync.aligned.u32 {kernel.register_limit};");')
        lines += indented([self.declaration(array) for array in kernel.arrays if array.space in ("shared", "local")])
        for pointer in kernel.pointers:
            lines.append(
                f"    {'const ' * (pointer.targets[0].role == 'input')}{TYPES[pointer.width]} *{pointer.name};"
            )
        lines += [
            "    int thread = threadIdx.x, threads = blockDim.x, block = blockIdx.x;",
            f"    unsigned {CHECKSUM} = 0;",
        ]
        for number, phase in enumerate(kernel.phases):
            lines += ["    __syncthreads();"] * (number > 0) + self.block(phase)
        return "\n".join([*self.functions, *lines, "}", ""])


def write_cuda(kernels: list[Kernel]) -> str:
    return LIBRARY + "\n".join(CudaWriter(kernel).text() for kernel in kernels)
