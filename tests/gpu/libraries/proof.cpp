#include "proof.h"

#define CUDAGUARD_OPTIONAL
#include <cudaguard.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <cuda.h>
#include <string>
#include <unistd.h>

namespace
{

constexpr size_t SLOT = 32 << 20, GRANULE = 512, NONE = SIZE_MAX;
using Bytes = std::vector<uint8_t>;

struct Made {
    Buffer buffer;
    CUdeviceptr address;
    size_t bytes, element;
    bool is_varied; // it is worth making short, or changing
    Bytes before, after;
};

enum class Change { nothing, shorten, last_element, fence };

std::vector<CUdeviceptr> slots;
std::vector<Made> made;
Change change;
size_t changed;
// A fault ends the context, so the program then starts again after that step.
long step, first_step, failures;
bool is_fenced_round;
char **arguments;
std::string loose;
uint16_t host_ones[2][4096];

void fail(const char *name, const std::string &what)
{
    printf("FAIL %s: %s\n", name, what.c_str());
    failures++;
}

// As a half, a bfloat16 or the top of a float or a double, each of these words is a moderate number.
Bytes contents(const Buffer &buffer, size_t element, bool is_changed)
{
    Bytes bytes(buffer.count * element);
    for (size_t at = 0; at < bytes.size(); at++) {
        bool is_diagonal = buffer.diagonal && at / element % (buffer.diagonal + 1) == 0;
        bytes[at] = at % 2 ? (is_diagonal ? 0x42 : 0x3F) : (uint8_t)(0x80 + (at * at / 2 + 7 * at + made.size()) % 113);
        if (element == 1)
            bytes[at] = 0x30 + at % 7;
        if (is_changed && at / element == buffer.count - 1 && (at % 2 || element == 1))
            bytes[at] += 4;
    }
    for (size_t index = 0; index < buffer.indices.size(); index++) {
        bool is_wrong = is_changed && index + 1 == buffer.count;
        memcpy(&bytes[index * element], is_wrong ? &buffer.wrong_index : &buffer.indices[index], element);
    }
    return bytes;
}

// Only the device's table needs `is_padded`: it tells buffers apart in whole granules.
void *place(const Buffer &buffer, size_t element, bool is_varied, bool is_padded)
{
    size_t number = made.size(), bytes = buffer.count * element;
    if (number == slots.size())
        cuMemAlloc(&slots.emplace_back(), SLOT);
    if (!bytes || bytes > SLOT / 2)
        return bytes ? spare_memory() : nullptr;
    size_t unit = buffer.is_scratch ? 256 : std::max(alignment, element);
    CUdeviceptr address =
        slots[number] + (change == Change::fence ? (SLOT - bytes - buffer.slack * element) / unit * unit : 0);
    Bytes before =
        buffer.is_scratch ? Bytes() : contents(buffer, element, change == Change::last_element && changed == number);
    if (!before.empty())
        cuMemcpyHtoD(address, before.data(), bytes);
    size_t size = change != Change::shorten || changed != number ? bytes : bytes - (buffer.count > 1 ? element : 1);
    if (change != Change::fence)
        cudaguard_register_piece((void *)address, size, is_padded ? 2 * GRANULE - size % GRANULE : 0);
    made.push_back({buffer, address, bytes, element, is_varied, before, {}});
    return (void *)address;
}

struct Outcome {
    int status;
    std::vector<const cudaguard_finding *> findings;
    std::vector<Made> buffers;
};

[[noreturn]] void start_again()
{
    printf("loose:%s\n", loose.c_str());
    std::string next = std::to_string(step), count = std::to_string(failures);
    execl("/proc/self/exe", arguments[0], next.c_str(), count.c_str(), nullptr);
    _exit(1);
}

Outcome run(const char *name, const std::function<int()> &call, Change how, size_t which)
{
    change = how;
    changed = which;
    size_t known = cudaguard_finding_count();
    Outcome outcome{call(), {}, {}};
    if (CUresult error = cuCtxSynchronize()) {
        fail(name, "error " + std::to_string(error) + (how == Change::fence ? " at the fence" : " with pieces"));
        start_again();
    }
    for (Made &buffer : made) {
        if (how == Change::nothing || how == Change::last_element) {
            buffer.after.resize(buffer.before.size());
            if (!buffer.after.empty())
                cuMemcpyDtoH(buffer.after.data(), buffer.address, buffer.bytes);
        }
        if (how != Change::fence)
            cudaguard_release_piece((void *)buffer.address);
    }
    // The memory of a released piece counts as freed until another takes its place.
    for (size_t number = 0; how != Change::fence && number < made.size(); number++)
        if (number < slots.size() && made[number].address == slots[number])
            cudaguard_register_piece((void *)slots[number], SLOT, 0);
    for (size_t count = cudaguard_finding_count(); known < count; known++)
        outcome.findings.push_back(cudaguard_get_finding(known));
    outcome.buffers = std::move(made);
    made.clear();
    return outcome;
}

bool is_clean(const char *name, const Outcome &outcome)
{
    if (outcome.status)
        fail(name, "status " + std::to_string(outcome.status));
    else if (!outcome.findings.empty())
        fail(name, std::string("false alarm: ") + outcome.findings[0]->text);
    return !outcome.status && outcome.findings.empty();
}

void expect_report(const char *name, const Outcome &outcome, const char *argument)
{
    const cudaguard_finding *finding = outcome.findings.empty() ? nullptr : outcome.findings[0];
    if (outcome.findings.size() != 1 || !finding->argument || strcmp(finding->argument, argument) != 0 ||
        !strstr(name, finding->api) || strcmp(finding->kind, "out-of-bounds") != 0)
        fail(name, std::to_string(outcome.findings.size()) + " findings for a wrong " + argument + ", status " +
                       std::to_string(outcome.status));
}

bool ends_alike(const Bytes &a, const Bytes &b, size_t element)
{
    return std::equal(a.end() - element, a.end(), b.end() - element);
}

bool uses_last_element(const char *name, const std::function<int()> &call, const Outcome &exact, size_t which)
{
    const Made &buffer = exact.buffers[which];
    if (!ends_alike(buffer.before, buffer.after, buffer.element))
        return true;
    Outcome other = run(name, call, Change::last_element, which);
    for (size_t number = 0; number < std::min(other.buffers.size(), exact.buffers.size()); number++) {
        const Made &now = other.buffers[number];
        if (number == which ? !ends_alike(now.before, now.after, now.element)
                            : now.after != exact.buffers[number].after)
            return true;
    }
    return false;
}

} // namespace

size_t alignment = 1;
const Host one{host_ones[0]}, result{host_ones[1]};

void *spare_memory()
{
    static CUdeviceptr memory;
    if (!memory)
        cuMemAlloc(&memory, 8 * SLOT);
    return (void *)memory;
}

void *Buffer::make(size_t size) const
{
    Buffer sized = *this;
    sized.element = size;
    return batch ? pointers_to(std::vector(batch, sized)) : place(*this, size, true, false);
}

void *pointers_to(const std::vector<Buffer> &buffers)
{
    std::vector<int64_t> pointers;
    for (const Buffer &buffer : buffers)
        pointers.push_back((int64_t)place(buffer, buffer.element, &buffer == &buffers.back(), true));
    return place(indices(buffers[0].name, pointers), sizeof(void *), true, false);
}

Buffer data(const char *name, size_t count, size_t element)
{
    return {name, count, element, 0, 0, {}};
}

Buffer each(Buffer buffer, size_t batch)
{
    buffer.batch = batch;
    return buffer;
}

Buffer dominant(Buffer buffer, size_t leading)
{
    buffer.diagonal = leading;
    return buffer;
}

Buffer within(size_t whole, Buffer buffer)
{
    buffer.slack = whole - buffer.count;
    return buffer;
}

Buffer indices(const char *name, std::vector<int64_t> values, int64_t wrong_index, size_t element)
{
    return {name, values.size(), element, 0, 0, values, wrong_index};
}

Buffer scratch(const char *name, size_t count, size_t element)
{
    return {name, count, element, 0, 0, {}, 0, true};
}

void prove(const char *name, const std::function<int()> &call)
{
    if (step++ < first_step)
        return;
    if (is_fenced_round) {
        is_clean(name, run(name, call, Change::fence, NONE));
        return;
    }
    Outcome exact = run(name, call, Change::nothing, NONE);
    if (!is_clean(name, exact))
        return;
    for (size_t which = 0; which < exact.buffers.size(); which++) {
        const Buffer &buffer = exact.buffers[which].buffer;
        if (!exact.buffers[which].is_varied)
            continue;
        expect_report(name, run(name, call, Change::shorten, which), buffer.name);
        if (buffer.wrong_index)
            expect_report(name, run(name, call, Change::last_element, which), buffer.name);
        else if (!buffer.is_scratch && buffer.indices.empty() && !uses_last_element(name, call, exact, which))
            loose += std::string(" ") + name + ":" + buffer.name;
    }
}

int main(int argc, char **argv)
{
    setvbuf(stdout, nullptr, _IOLBF, 0);
    arguments = argv;
    first_step = argc > 2 ? std::stol(argv[1]) : 0;
    failures = argc > 2 ? std::stol(argv[2]) : 0;
    std::fill(&host_ones[0][0], &host_ones[0][0] + std::size(host_ones[0]), 0x3F80);
    std::fill(&host_ones[1][0], &host_ones[1][0] + std::size(host_ones[1]), 0x3F80);
    CUcontext context;
    if (!cudaguard_finding_count || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        set_up()) {
        puts("FAIL: it needs cudaguard, a GPU and its library");
        return 1;
    }
    cases();
    printf("loose:%s\n%ld cases with pieces, %ld failures so far\n", loose.c_str(), step, failures);
    loose.clear();
    is_fenced_round = true;
    cases();
    printf("done: %ld cases, %ld failures\n", step / 2, failures);
    return failures != 0;
}
