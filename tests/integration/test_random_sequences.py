"""Random allocations, frees, copies and stray writes, against a model of what must be returned and reported."""

from dataclasses import dataclass, field
from random import Random

import pytest
from harness import EFFORT, ERROR_STATUS, Runner

SEEDS = 32 * EFFORT
STEPS = 250
LONGEST_COPY = 8192
NEAR = 64
WORD = 4
SUCCESS, INVALID_VALUE = 0, 1
# Only the first keeps every freed buffer for the whole run.
OPTIONS = [
    "",
    "quarantine=16K",
    "padding=256:padding_before=512:verify=exit:quarantine=1M",
    "verify=launch:poison=1:quarantine=0",
]


@dataclass
class Buffer:
    slot: int
    contents: bytearray
    in_stream_order: bool
    damaged: bool = False

    @property
    def size(self) -> int:
        return len(self.contents)


@dataclass
class Model:
    random: Random
    script: list[str] = field(default_factory=list)
    output: list[str] = field(default_factory=list)
    findings: list[tuple[str, str, int, int]] = field(default_factory=list)  # kind, detector, buffer size, offset
    live: list[Buffer] = field(default_factory=list)
    freed: list[Buffer] = field(default_factory=list)

    def call(self, verb: str, buffer: Buffer, a: int = 0, b: int = 0, result: object = SUCCESS) -> None:
        self.script.append(f"{verb} {buffer.slot} {a} {b}")
        self.output.append(str(result))

    def allocate(self) -> None:
        size = self.random.choice([self.random.randint(2 * WORD, 600), self.random.randint(1, 40) * 512, 2**20])
        buffer = Buffer(len(self.live) + len(self.freed), bytearray([2]) * size, self.random.random() < 0.3)
        self.live.append(buffer)
        self.call("allocate_async" if buffer.in_stream_order else "allocate", buffer, size)
        self.call("fill", buffer, 0, size)

    def free(self, buffer: Buffer) -> None:
        self.live = [other for other in self.live if other is not buffer]
        self.freed.append(buffer)
        self.call("free_async" if buffer.in_stream_order else "free", buffer)

    def use(self, buffer: Buffer) -> None:
        length = self.random.randint(1, min(buffer.size, LONGEST_COPY))
        start = self.random.choice([0, buffer.size - length, self.random.randint(0, buffer.size - length)])
        verb = self.random.choice(["write", "fill", "read", "read", "store", "store_closed", "wait"])
        if verb in ("write", "fill"):
            buffer.contents[start : start + length] = bytes([1 if verb == "write" else 2]) * length
            self.call(verb, buffer, start, length)
        elif verb == "read":
            self.call(verb, buffer, start, length, f"{sum(buffer.contents[start : start + length])} {SUCCESS}")
        elif verb == "wait":
            self.call(verb, buffer, self.random.randrange(2))
        else:
            index = self.random.choice([0, buffer.size // WORD - 1])
            buffer.contents[index * WORD : (index + 1) * WORD] = length.to_bytes(WORD, "little")
            self.call(verb, buffer, index, length)

    def misuse(self, verb: str, buffer: Buffer, *, freed: bool) -> None:
        kind, offset = "use-after-free" if freed else "out-of-bounds", 0
        if verb.startswith("store"):
            beyond = self.random.randrange(NEAR // WORD)
            index = 0 if freed else self.random.choice([-1 - beyond, -(-buffer.size // WORD) + beyond])
            self.call(verb, buffer, index, 0)
            self.findings.append((kind, "access" if verb == "store" else "canary", buffer.size, index * WORD))
        else:
            if verb == "free":
                kind, offset = ("double-free", 0) if freed else ("invalid-free", WORD)
            elif not freed:
                offset = buffer.size - 1
            self.call(verb, buffer, offset, 2, f"0 {INVALID_VALUE}" if verb == "read" else INVALID_VALUE)
            self.findings.append((kind, "api", buffer.size, offset))
        buffer.damaged = True

    def play(self, *, keeps_freed: bool) -> None:
        """Each kind of bug comes at most once, as the report merges repeats, and in a buffer of its own."""
        verbs = ["free", "write", "fill", "read", "store", "store_closed"]
        bugs = [(verb, freed) for verb in verbs for freed in ([False, True] if keeps_freed else [False])]
        bugs = self.random.sample(bugs, self.random.randint(0, len(bugs)))
        for _ in range(STEPS):
            roll = self.random.random()
            if roll < 0.2 or not self.live:
                self.allocate()
            elif roll < 0.35:
                self.free(self.random.choice(self.live))
            elif roll < 0.95 or not bugs:
                self.use(self.random.choice(self.live))
            else:
                verb, freed = bugs.pop()
                # The driver itself may hand out a stream-ordered buffer again at once.
                plain = [buffer for buffer in self.freed if not buffer.in_stream_order]
                if victims := [buffer for buffer in (plain if freed else self.live) if not buffer.damaged]:
                    self.misuse(verb, self.random.choice(victims), freed=freed)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_results_and_findings_are_the_models(driver: Runner, seed: int) -> None:
    options = OPTIONS[seed // 2 % len(OPTIONS)] if seed % 2 else OPTIONS[0]
    model = Model(Random(seed))
    model.play(keeps_freed=options == OPTIONS[0])
    (driver.folder / "script").write_text("\n".join(model.script))
    run = driver.guarded("scripted", "script", options=options)
    assert run.stdout.splitlines() == model.output
    found = [
        (one["kind"], one["detector"], one.get("allocation", {}).get("size"), one.get("offset"))
        for one in run.findings
        if one["severity"] == "error"
    ]
    assert sorted(found, key=str) == sorted(model.findings, key=str), run.stderr
    assert run.status == (ERROR_STATUS if model.findings else 0)
