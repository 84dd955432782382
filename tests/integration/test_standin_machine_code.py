"""The stand-in's interpreter of machine code: right results from nvcc's cubins, complaints about doctored ones."""

import shutil
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from contract import INSTRUCTIONS, check_instructions
from generator.batch import MACHINE_CODE, run_machine_code
from harness import STANDIN_ARCH, Nvcc, Run, Runner

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")

SELF_CHECKING = INSTRUCTIONS.with_name("machine_code.cu")
# Leaves room for other code. It has 24 registers or more, 64 bytes of stack and 16 of shared memory.
HOST = """
__constant__ int five = 5;
extern "C" __global__ void k(volatile int *out)
{
    __shared__ volatile int shared[4];
    volatile int local[16];
    int values[20];
    for (int i = 0; i < 20; i++)
        values[i] = out[i];
    for (int i = 0; i < 20; i++)
        shared[i % 4] = local[out[i] % 16] = values[i] + five;
}"""
RZ = 255
# Each field's first bit and usual value. `sets` and `frees` are the scoreboards for writes and reads.
CONTROL = {
    "guard": (12, 7),
    "stall": (105, 15),
    "sets": (110, 7),
    "frees": (113, 7),
    "waits": (116, 0),
    "reuse": (122, 0),
}


@pytest.fixture
def machine(standin: Runner) -> Runner:
    standin.env.update(MACHINE_CODE)
    return standin


@pytest.mark.parametrize(("form", "seeds"), [("ptx", range(80)), ("cuda", range(300, 380)), ("debug", range(400, 430))])
def test_generated_kernels_give_the_results_of_the_model(standin: Runner, form: str, seeds: range) -> None:
    assert run_machine_code(standin, seeds, form, STANDIN_ARCH).problems == []


@pytest.mark.parametrize("flags", ["-cubin", "-cubin -G", "-cubin -rdc=true", "-fatbin -Xfatbin=-compress-all"])
def test_runs_what_nvcc_makes(machine: Runner, nvcc: Nvcc, flags: str) -> None:
    def build(source: Path) -> Path:
        image, linked = nvcc(source, *flags.split(), suffix=".cubin"), machine.folder / "linked.cubin"
        if "-rdc" not in flags:
            return image
        subprocess.run(["nvlink", f"-arch=sm_{STANDIN_ARCH}", image, "-o", linked], check=True)
        return linked

    check_instructions(machine, build(INSTRUCTIONS))
    run = machine.bare("run_kernel", build(SELF_CHECKING), "check", "1,64", "print:4", "buffer:1024")
    assert run.stdout.split() == ["0"], run.stderr


def section(cubin: bytes, name: str) -> tuple[int, int]:
    """Where its header and its contents start."""
    (table,), (count, names) = struct.unpack_from("Q", cubin, 40), struct.unpack_from("HH", cubin, 60)
    headers = {at: struct.unpack_from("I20xQ", cubin, at) for at in range(table, table + 64 * count, 64)}
    strings = headers[table + 64 * names][1]
    wanted = name.encode() + b"\0"
    return next((at, start) for at, (label, start) in headers.items() if cubin.startswith(wanted, strings + label))


def op(opcode: int, d: int = 0, a: int = 0, b: int = 0, high: int = 0, **control: int) -> int:
    stall = control.get("stall", 15)
    word = opcode | d << 16 | a << 24 | b % 2**32 << 32 | high << 64 | (stall < 12) << 109
    return word | sum(control.get(name, default) << at for name, (at, default) in CONTROL.items())


def mov(d: int, value: int, **control: int) -> int:
    return op(0x802, d, 0, value, 0xF00, **control)


def add(d: int, a: int, value: int, **control: int) -> int:
    return op(0x810, d, a, value, 0x7FFE0FF, **control)


def is_less(a: int, value: int, **control: int) -> int:
    """Into P0."""
    return op(0x80C, 0, a, value, 0x3F01070, **control)


def skip(count: int, **control: int) -> int:
    return op(0x947, 4 * count, high=0x3800000, **control)


def load(d: int, **control: int) -> int:
    return op(0x381, d, 2, 0, 0x1E0900, **control)


def load_shared(d: int, address: int = 0x400, **control: int) -> int:
    return op(0x984, d, RZ, address << 8, 0x800, **control)


def store(b: int, **control: int) -> int:
    return op(0x386, 0, 2, b, 0x100900, **control)


def store_local(offset: int) -> int:
    return op(0x387, 0, 1, offset << 8 | RZ, 0x100800)


# R0 is the lane, R1 the top of the stack, R2 and R3 the buffer's address, and P0 is true in half of the lanes.
PROLOGUE = [
    op(0x919, 0, sets=0),
    op(0xB82, 1, RZ, 0x28 << 6, 0x800, sets=0),
    op(0xB82, 2, RZ, 0x210 << 6, 0xA00, sets=0),
    is_less(0, 16, waits=1),
]
NOP, EXIT = op(0x918), op(0x94D, high=0x3800000)
SPLIT = [skip(1, guard=0), NOP]
JOINED = [op(0x945, b=48, high=0x3800000), *SPLIT, op(0x941, high=0x3800000)]
SHUFFLE = op(0xF89, 4, 0, 0xE001F00, 0xE0000, sets=0)
BARRIER = op(0xB1D, high=0x10000)
DESCRIPTOR = op(0xAB9, 4, 0, 0x208 << 6, 0xA00)
STORE_BY_DESCRIPTOR = op(0x986, 0, 2, 4, 0xC101904)


def launch(runner: Runner, cubin: bytes) -> Run:
    (runner.folder / "doctored.cubin").write_bytes(cubin)
    return runner.bare("run_kernel", "doctored.cubin", "k", "1,32", "print:4")


@pytest.fixture
def cubin(nvcc: Nvcc) -> bytearray:
    return bytearray(nvcc(HOST, "-cubin", suffix=".cubin").read_bytes())


@pytest.fixture
def run_code(machine: Runner, cubin: bytearray) -> Callable[[list[int]], Run]:
    def run(code: list[int]) -> Run:
        text = b"".join(word.to_bytes(16, "little") for word in [*PROLOGUE, *code, EXIT])
        start = section(cubin, ".text.k")[1]
        return launch(machine, cubin[:start] + text + cubin[start + len(text) :])

    return run


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ([mov(4, 7, stall=4), add(4, 4, 1, stall=5), store(4)], 8),
        ([op(0xA02, 4, 0, 3 << 22, 0xF00), DESCRIPTOR, STORE_BY_DESCRIPTOR], 5),
        ([mov(4, 2), op(0x3A8, 5, 2, 4, 0x1E0100, sets=0), load(4, sets=0, waits=1), store(4, waits=1)], 64),
        ([mov(4, 3), op(0x98E, 0, 2, 4, 0x100100)], 96),
        ([op(0x803, 5, RZ, 1), is_less(0, 0), op(0x804, 0, 5, 1), op(0x806, 4, high=0xE0100), store(4)], 0xFFFF),
        ([load_shared(4), load_shared(5, sets=0), mov(4, 1, waits=1), store(4)], 1),
        ([mov(4, 9), store(4), load_shared(5, sets=0), mov(4, 1, waits=1)], 9),
        ([*JOINED, SHUFFLE, BARRIER, store(4, waits=1)], 15),
        ([store_local(-64), store_local(-4), load_shared(4, 0x47C)], 0),
    ],
)
def test_sound_code_runs(run_code: Callable[[list[int]], Run], code: list[int], result: int) -> None:
    run = run_code(code)
    assert run.stdout.split() == [str(result)], run.stderr


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ([load(4, sets=0), add(5, 4, 1, waits=2)], "reads R4, which LDG at 0x40 may not have written"),
        ([load(4, sets=0, frees=1), mov(4, 1, waits=2)], "overwrites R4, which LDG at 0x40 may not have written"),
        ([load(4), load(5, sets=0), add(5, 4, 1, waits=1)], "reads R4, which LDG"),
        ([store(0, frees=1), mov(3, 1)], "overwrites R3, which STG at 0x40 may not have read"),
        ([op(0x3AA, RZ, 2, high=0x100, sets=0), skip(0, guard=0)], "reads P0, which QSPC"),
        ([load(4, sets=0, stall=1), add(5, 4, 1, waits=1)], "scoreboard 0 too soon"),
        ([mov(4, 7, stall=3), add(4, 4, 1)], "reads R4 3 cycles after MOV wrote it, and needs 4"),
        ([mov(4, 7, stall=4), store(4)], "needs 5"),
        ([is_less(0, 1, stall=12), skip(0, guard=0)], "reads P0 12 cycles after ISETP wrote it, and needs 13"),
        ([op(0x890, 4, 63, 1, 0xFFFE03F, stall=5), op(0xC02, 4, 0, 4, 0x8000F00)], "reads UR4 5 cycles"),
        ([add(4, 0, 1, stall=2, reuse=1), skip(0)], "reuse flag"),
        ([NOP | 1 << 109], "needs bit 109 clear"),
        ([*SPLIT, SHUFFLE], "split warp reach SHFL"),
        ([*SPLIT, BARRIER], "split warp reach BAR"),
        ([DESCRIPTOR, JOINED[0], skip(1, guard=0), op(0x882, 4), JOINED[-1], STORE_BY_DESCRIPTOR], "has changed UR4"),
        ([STORE_BY_DESCRIPTOR], "UR4 doesn't hold the descriptor"),
        ([mov(200, 0)], "R200 is beyond"),
        ([op(0x381, 4, 5, 0, 0x1E0900)], "R5 can't start 2 registers"),
        ([op(0x9C7)], "lacks the instruction"),
        ([mov(4, 0) | 1 << 80], "lacks the instruction"),
    ],
)
def test_unsound_code_fails_the_test(run_code: Callable[[list[int]], Run], code: list[int], complaint: str) -> None:
    with pytest.raises(AssertionError, match=complaint):
        run_code(code)


@pytest.mark.parametrize("access", [store_local(-68), store_local(0), load_shared(4, 0x480), op(0x386, 0, 4, 0, 0x100)])
def test_an_access_outside_its_memory_faults(run_code: Callable[[list[int]], Run], access: int) -> None:
    assert "returned 700" in run_code([access]).stderr


@pytest.mark.parametrize(
    ("name", "member", "change", "complaint"),
    [
        (".nv.constant0.k", 32, -4, "bank 0 of another size"),
        (".nv.constant3", 24, -4, "overlaps|partly in a segment"),
        (".text.k", 24, 16, "misaligned"),
        (".text.k", 40, 1, "doesn't link to the symbols"),
        (".text.k", 44, -1, "doesn't name its function"),
        (".nv.info.k", 44, -1, "doesn't name its code"),
    ],
)
def test_an_inconsistent_elf_fails_the_test(
    machine: Runner, cubin: bytearray, name: str, member: int, change: int, complaint: str
) -> None:
    at = section(cubin, name)[0] + member
    struct.pack_into("I", cubin, at, struct.unpack_from("I", cubin, at)[0] + change)
    with pytest.raises(AssertionError, match=complaint):
        launch(machine, cubin)
