"""Turns a random body into a test: each array gets just the elements that are touched, and one may then lose a few."""

from dataclasses import dataclass
from random import Random

from .model import Outcome, TooLongError, Touch, index_entry, run_model
from .shapes import THREAD, Scope, Shaper
from .tree import Address, Array, Binary, Condition, Extra, Kernel, Loop, Scalar, Statement, Variable

LARGEST_SIZES = {"global": 16384, "shared": 4096, "constant": 512, "local": 256}
# Stray accesses stay this near, inside a guard zone or the spare shared memory, so that none faults.
FARTHEST_STRAY = 64
SPARE_SHARED_SIZE = 256
# nvcc rounds a kernel's local memory up to its alignment.
LOCAL_GRANULE = 16


@dataclass
class Case:
    kernel: Kernel
    bad_touches: list[Touch]
    results: list[bytes]  # what the buffers hold after a correct kernel


def fit(array: Array, touches: list[Touch], random: Random) -> None:
    elements = [touch.element for touch in touches] or [0]
    array.bias.value = -min(elements)
    array.size = (max(elements) - min(elements) + 1) * array.width
    if array.space == "local":
        spare = -array.size % LOCAL_GRANULE
        array.size += spare
        array.bias.value += random.choice([0, spare // array.width])


def cut(array: Array, touches: list[Touch], random: Random) -> None:
    """Takes elements from one end, where the accesses that lose them can do no harm."""
    count = random.choice([1, 1, 1, 2, random.randint(1, FARTHEST_STRAY // array.width)])
    lost = (
        max(count * array.width, LOCAL_GRANULE) // LOCAL_GRANULE * LOCAL_GRANULE
        if array.space == "local"
        else count * array.width
    )
    # An unsigned index below zero is far away, and there may be no shared memory past the dynamic part.
    ends = ["front"] * (not array.unsigned_index) + ["back", "back"] * (not array.dynamic)
    # A stray write to local memory could change a spilled register.
    writes_stack = array.space == "local" and any(touch.kind != "read" for touch in touches)
    if lost >= array.size or not ends or writes_stack:
        return
    if random.choice(ends) == "front":
        array.bias.value -= lost // array.width
    elif array.space == "global" and array.width > 4 and random.random() < 0.5:
        lost -= random.randrange(4, array.width, 4)
    array.size -= lost


def fill_contents(array: Array, random: Random) -> None:
    if array.role == "indices":
        entries = (index_entry(element - array.bias.value) for element in range(array.size // array.width))
        array.contents = b"".join(entry.to_bytes(array.width, "little", signed=True) for entry in entries)
    elif array.space in ("global", "constant"):
        array.contents = random.randbytes(array.size)
    if array.space == "global" and not array.unsigned_index and random.random() < 0.3:
        array.skipped = random.randint(0, array.size // array.width)
        array.bias.value -= array.skipped


def over_elements(shaper: Shaper, array: Array, *, reading: bool) -> Statement:
    """A loop that fills or sums up an array. The threads of a block share the work on a shared one."""
    counter = Variable(f"i{next(shaper.numbers)}")
    start, step = (THREAD, Variable("threads")) if array.space == "shared" else (Scalar(0), Scalar(1))
    address = Address(array, counter, biased=False)
    value = None if reading else Binary("*", counter, Scalar(7))
    access = shaper.make_access("read" if reading else "write", address, value)
    return Loop(counter.name, start, Condition("<", counter, Scalar(array.size // array.width)), step, [access])


def add_prologue_and_epilogue(shaper: Shaper) -> None:
    kernel = shaper.kernel
    on_chip = [array for array in kernel.arrays if array.space in ("shared", "local")]
    body, checksum = kernel.phases
    prologue = [over_elements(shaper, array, reading=False) for array in on_chip]
    epilogue = [over_elements(shaper, array, reading=True) for array in on_chip if array.role != "input"] + checksum
    shared = [array for array in on_chip if array.space == "shared"]
    if any(array.role != "input" for array in shared):
        kernel.phases = [prologue, body, epilogue]
    else:
        kernel.phases = [prologue, body + epilogue] if shared else [prologue + body + epilogue]
    dynamic_sizes = [array.size for array in shared if array.dynamic]
    kernel.dynamic_shared_size = dynamic_sizes[0] if dynamic_sizes else SPARE_SHARED_SIZE


def may_be_cut(array: Array, shaper: Shaper) -> bool:
    # Loaded indices steer the kernel, and a small dynamic part can't take in what strays from a static array.
    cramped = array.space == "shared" and any(
        one.dynamic and one is not array and one.size < FARTHEST_STRAY for one in shaper.kernel.arrays
    )
    return array.role != "indices" and array is not shaper.sums and not cramped


def attempt(name: str, random: Random, extra: Extra, *, faulty: bool) -> tuple[Kernel, Outcome] | None:
    shaper = Shaper(name, random, extra)
    kernel = shaper.kernel
    kernel.phases = [shaper.block(Scope(), 1, 2), [shaper.store_checksum()]]
    touches = run_model(kernel).touches
    touches_of = {array: [touch for touch in touches if touch.array is array] for array in kernel.arrays}
    for array in kernel.arrays:
        fit(array, touches_of[array], random)
    victims = [array for array in kernel.arrays if touches_of[array] and may_be_cut(array, shaper)]
    if any(array.size > LARGEST_SIZES[array.space] for array in kernel.arrays) or not victims:
        return None
    if faulty:
        victim = random.choice(victims)
        cut(victim, touches_of[victim], random)
    for array in kernel.arrays:
        fill_contents(array, random)
    add_prologue_and_epilogue(shaper)
    return kernel, run_model(kernel)


def make_case(seed: int, *, with_setmaxnreg: bool = False) -> Case:
    """The same seed gives the same kernel. About half go out of bounds; a third have calls, a third more nests."""
    extras: list[Extra] = ["calls", "nothing", "nests"]
    extra: Extra = "setmaxnreg" if with_setmaxnreg else extras[seed % 3]
    random = Random(seed)
    faulty = random.random() < 0.5
    while True:
        try:
            made = attempt(f"k{seed}", random, extra, faulty=faulty)
        except TooLongError:
            continue
        if made:
            kernel, outcome = made
            bad = [touch for touch in outcome.touches if touch.is_bad]
            if bool(bad) == faulty:
                return Case(kernel, bad, [bytes(outcome.memory[array]) for array in kernel.buffers])
