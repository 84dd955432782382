/* Branches, calls and exits. */
#include "tests/standin/interpreter/machine.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

#define FRAME_ALIGNMENT 64U
#define DEEPEST_CALL 1024U

void raise_fault(struct thread *thread, CUresult fault)
{
    thread->state = THREAD_EXITED;
    if (thread->block->fault == CUDA_SUCCESS)
        thread->block->fault = fault;
}

void raise_unsupported(struct thread *thread, const struct instruction *instruction)
{
    char message[256];
    (void)snprintf(message, sizeof message, "the interpreter lacks the instruction at line %u, in %.160s",
                   instruction->line, thread->frame.function->symbol->name);
    complain(message);
    raise_fault(thread, CUDA_ERROR_ILLEGAL_INSTRUCTION);
}

bool is_system_call(const char *name)
{
    return strcmp(name, "vprintf") == 0 || strcmp(name, "__assertfail") == 0 || strcmp(name, "malloc") == 0 ||
           strcmp(name, "free") == 0;
}

void enter_function(struct thread *thread, const struct function *function)
{
    size_t frame_size = cg_round_up(function->frame_size, FRAME_ALIGNMENT);
    thread->frame = (struct frame){function, 0, thread->registers.count, thread->stack.count};
    MUST(cg_vector_reserve(&thread->registers, function->register_count + 1));
    MUST(cg_vector_reserve(&thread->stack, frame_size + STACK_SLACK));
    memset(thread->registers.items + thread->registers.count, JUNK_BYTE, function->register_count * sizeof(uint64_t));
    memset(thread->stack.items + thread->stack.count, JUNK_BYTE, frame_size);
    thread->registers.count += function->register_count;
    thread->stack.count += frame_size;
}

static void *formal_bytes(struct thread *thread, const struct frame *frame, const struct symbol *formal)
{
    if (formal->kind == SYMBOL_REGISTER)
        return &thread->registers.items[frame->registers + formal->place];
    return &thread->stack.items[frame->stack + formal->place];
}

static bool is_in_frame(const struct operand *operand)
{
    return operand->kind == OPERAND_SYMBOL && operand->symbol->space == SPACE_LOCAL;
}

static const struct symbol *find_callee(const struct thread *thread, const struct operand *target)
{
    if (target->kind == OPERAND_SYMBOL)
        return target->symbol;
    const struct program *program = thread->block->grid->instance.program;
    for (size_t i = 0; i < program->symbols.count; i++)
        if ((uintptr_t)program->symbols.items[i] == read_operand(thread, target))
            return program->symbols.items[i];
    return NULL;
}

/* Device printf prints nothing. */
static void call_system(struct thread *thread, const struct instruction *instruction, const struct symbol *callee)
{
    if (!callee || strcmp(callee->name, "__assertfail") == 0)
        raise_fault(thread, callee ? CUDA_ERROR_ASSERT : CUDA_ERROR_INVALID_PC);
    else if (strcmp(callee->name, "vprintf") != 0)
        raise_unsupported(thread, instruction);
}

/* call [(results),] target [, (arguments)] [, prototype] */
static void execute_call(struct thread *thread, const struct instruction *instruction)
{
    unsigned at = instruction->operands[0].kind == OPERAND_LIST;
    const struct symbol *callee = find_callee(thread, &instruction->operands[at++]);
    if (!callee || !callee->function) {
        call_system(thread, instruction, callee);
        return;
    }
    const struct operand *arguments = &instruction->operands[at];
    size_t count = at < instruction->operand_count && arguments->kind == OPERAND_LIST ? arguments->index : 0;
    if (count != callee->function->parameters.count || thread->callers.count == DEEPEST_CALL) {
        raise_fault(thread, CUDA_ERROR_HARDWARE_STACK_ERROR);
        return;
    }
    struct frame caller = thread->frame;
    MUST(cg_vector_push(&thread->callers, caller));
    enter_function(thread, callee->function);
    struct frame entered = thread->frame;
    thread->frame = caller;
    for (size_t i = 0; i < count; i++) {
        const struct symbol *formal = callee->function->parameters.items[i];
        const struct operand *actual = &arguments->items[i];
        uint64_t value = read_operand(thread, actual);
        if (is_in_frame(actual))
            memcpy(formal_bytes(thread, &entered, formal), formal_bytes(thread, &caller, actual->symbol), formal->size);
        else
            memcpy(formal_bytes(thread, &entered, formal), &value, cg_min(cg_max(formal->size, 1), sizeof value));
    }
    thread->frame = entered;
}

static void execute_exit(struct thread *thread, const struct instruction *instruction)
{
    thread->state = THREAD_EXITED;
}

void leave_function(struct thread *thread, const struct instruction *instruction)
{
    if (thread->callers.count == 0) {
        execute_exit(thread, instruction);
        return;
    }
    struct frame left = thread->frame;
    thread->frame = thread->callers.items[--thread->callers.count];
    const struct operand *results = thread->frame.function->code.items[thread->frame.next - 1].operands;
    for (size_t i = 0; results->kind == OPERAND_LIST && i < cg_min(results->index, left.function->results.count); i++) {
        const struct symbol *formal = left.function->results.items[i];
        const struct operand *actual = &results->items[i];
        uint64_t value = 0;
        memcpy(&value, formal_bytes(thread, &left, formal), cg_min(cg_max(formal->size, 1), sizeof value));
        if (is_in_frame(actual))
            memcpy(formal_bytes(thread, &thread->frame, actual->symbol), formal_bytes(thread, &left, formal),
                   formal->size);
        else
            write_operand(thread, actual, value);
    }
    thread->registers.count = left.registers;
    thread->stack.count = left.stack;
}

/* The memory lasts until the function returns. */
static void execute_alloca(struct thread *thread, const struct instruction *instruction)
{
    size_t size = cg_round_up(read_operand(thread, &instruction->operands[1]), FRAME_ALIGNMENT);
    MUST(cg_vector_reserve(&thread->stack, size + STACK_SLACK));
    memset(thread->stack.items + thread->stack.count, JUNK_BYTE, size);
    write_operand(thread, &instruction->operands[0], LOCAL_BASE + thread->stack.count);
    thread->stack.count += size;
}

static void execute_bra(struct thread *thread, const struct instruction *instruction)
{
    thread->frame.next = read_operand(thread, &instruction->operands[0]);
}

static void execute_brx(struct thread *thread, const struct instruction *instruction)
{
    const struct instruction *table =
        &thread->frame.function->code.items[read_operand(thread, &instruction->operands[1])];
    uint64_t index = read_operand(thread, &instruction->operands[0]);
    if (index < table->operand_count)
        thread->frame.next = read_operand(thread, &table->operands[index]);
    else
        raise_fault(thread, CUDA_ERROR_INVALID_PC);
}

static void execute_trap(struct thread *thread, const struct instruction *instruction)
{
    raise_fault(thread, CUDA_ERROR_LAUNCH_FAILED);
}

static void execute_sleep(struct thread *thread, const struct instruction *instruction)
{
    sched_yield();
}

static void execute_nothing(struct thread *thread, const struct instruction *instruction)
{
}

const struct opcode control_opcodes[] = {
    {"bra", execute_bra, NULL},
    {"brx", execute_brx, NULL},
    {"call", execute_call, NULL},
    {"ret", leave_function, NULL},
    {"exit", execute_exit, NULL},
    {"trap", execute_trap, NULL},
    {"nanosleep", execute_sleep, NULL},
    {"prefetch", execute_nothing, NULL},
    {"prefetchu", execute_nothing, NULL},
    {"setmaxnreg", execute_nothing, NULL},
    {"alloca", execute_alloca, NULL},
    {"griddepcontrol", execute_nothing, NULL},
    {".branchtargets", execute_nothing, NULL},
    {0},
};
