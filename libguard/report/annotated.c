#include "libguard/report/annotated.h"

#include "libguard/report/torch_frames.h"
#include "libguard/stack/user_frames.h"

#include <string.h>

enum { MAX_FIELDS = 7 };

struct line {
    char *fields[MAX_FIELDS + 1]; /* the first says what the line is; those that it lacks are empty */
};

struct lines {
    struct line *items;
    size_t count;
};

static struct lines split(struct cg_details *details, const char *annotation)
{
    static char empty[1];
    size_t count = 0;
    for (const char *at = annotation; *at; at++)
        count += *at == '\n';
    char *rest = count ? cg_details_own(details, strdup(annotation)) : NULL;
    struct lines lines = {rest ? cg_details_own_array(details, count, sizeof *lines.items) : NULL, 0};
    for (; lines.items && lines.count < count; lines.count++) {
        char *text = strsep(&rest, "\n");
        for (size_t i = 0; i <= MAX_FIELDS; i++)
            lines.items[lines.count].fields[i] = text ? strsep(&text, "\t") : empty;
    }
    return lines;
}

static bool is(const struct line *line, const char *word)
{
    return strcmp(line->fields[0], word) == 0;
}

/* Returns how many numbers the list has, or more than CG_MAX_RANK. */
static size_t read_list(const char *list, int64_t numbers[CG_MAX_RANK])
{
    size_t count = 0;
    for (const char *comma; count < CG_MAX_RANK && (comma = strchr(list, ',')); list = comma + 1)
        numbers[count++] = strtoll(list, NULL, 10);
    return count + (*list != '\0');
}

static struct cg_details_tensor read_tensor(char *const *fields)
{
    struct cg_details_tensor tensor = {.dtype = fields[0], .element_size = strtoull(fields[1], NULL, 10)};
    tensor.rank = read_list(fields[2], tensor.shape);
    bool is_whole =
        tensor.element_size && tensor.rank <= CG_MAX_RANK && read_list(fields[3], tensor.strides) == tensor.rank;
    return is_whole ? tensor : (struct cg_details_tensor){0};
}

/* The size checks that the buffer is the tensor's own, and that we read the framework's arguments rightly. */
static void add_allocated_tensor(struct cg_details *details, cg_stack_id stack)
{
    struct lines lines = split(details, cg_stack_annotations(stack).call);
    if (!lines.count || !is(lines.items, "tensor"))
        return;
    struct cg_details_tensor tensor = read_tensor(lines.items->fields + 1);
    uint64_t elements = 1;
    for (size_t i = 0; i < tensor.rank; i++)
        elements += ((uint64_t)tensor.shape[i] - 1) * (uint64_t)tensor.strides[i];
    tensor.as_allocated = true;
    if (tensor.dtype && elements * tensor.element_size == details->allocation.size)
        details->tensor = tensor;
}

static void add_argument(struct cg_details *details, const struct cg_launch_facts *launch, const struct line *line)
{
    struct cg_details_tensor tensor = read_tensor(line->fields + 3);
    details->argument = line->fields[2];
    tensor.offset = launch->pointer - details->allocation.address;
    if (tensor.dtype && launch->has_same_tensors && details->allocation.known &&
        tensor.offset <= details->allocation.size)
        details->tensor = tensor;
}

static struct cg_details_settings settings_in(struct cg_details *details, struct lines lines, const char *word)
{
    struct cg_details_settings settings = {cg_details_own_array(details, lines.count, sizeof *settings.items), 0};
    for (const struct line *line = lines.items; settings.items && line < lines.items + lines.count; line++)
        if (is(line, word))
            settings.items[settings.count++] = (struct cg_details_setting){line->fields[1], line->fields[2]};
    return settings;
}

static void add_launch(struct cg_details *details, const struct cg_finding *finding, const char *annotation)
{
    struct lines lines = split(details, annotation);
    /* A launcher's hooks may launch other kernels. */
    if (!lines.count || !is(lines.items, "kernel") || !finding->mangled ||
        strcmp(lines.items->fields[1], finding->mangled) != 0)
        return;
    details->constants = settings_in(details, lines, "constant");
    details->config = settings_in(details, lines, "config");
    for (const struct line *line = lines.items; line < lines.items + lines.count; line++)
        if (is(line, "argument") && finding->launch.has_parameter &&
            strtoul(line->fields[1], NULL, 10) == finding->launch.parameter)
            add_argument(details, &finding->launch, line);
}

static struct cg_frames forward_stack(struct cg_details *details, struct lines lines)
{
    struct cg_frames stack = {cg_details_own_array(details, lines.count, sizeof *stack.items), 0};
    for (const struct line *line = lines.items; stack.items && line < lines.items + lines.count; line++)
        if (is(line, "forward"))
            stack.items[stack.count++] = (struct cg_frame){.function = line->fields[1],
                                                           .file = line->fields[2],
                                                           .line = (unsigned)strtoul(line->fields[3], NULL, 10),
                                                           .python = true};
    cg_mark_runtime_frames(stack);
    return stack;
}

/* The native frames know best, since a node that is written in Python may run a backward pass of its own. */
static void add_operator(struct cg_details *details, struct cg_frames stack, const char *annotation)
{
    const char *node = cg_details_own(details, cg_torch_node(stack));
    const char *operator_name = cg_details_own(details, cg_torch_operator(stack));
    struct lines lines = split(details, annotation);
    if (lines.count && !node && strcmp(lines.items->fields[2], "running") == 0)
        node = lines.items->fields[1];
    if (lines.count && node && strcmp(lines.items->fields[1], node) == 0)
        details->forward_stack = forward_stack(details, lines);
    details->backward = node != NULL;
    details->operator_name = node ? node : operator_name;
    details->inner_operator = node ? operator_name : NULL;
}

void cg_details_add_annotations(struct cg_details *details, const struct cg_finding *finding)
{
    add_allocated_tensor(details, finding->allocation.stack);
    /* For the others, `stack` is only that of the call that noticed. A free is no work of the operator that it is in.
     */
    bool has_culprit = finding->detector == CG_DETECTOR_ACCESS || finding->suspect_count == 1 ||
                       (finding->detector == CG_DETECTOR_API && finding->access && !finding->suspect_count);
    if (!has_culprit)
        return;
    cg_stack_id stack = finding->capture_stack ? finding->capture_stack : finding->stack;
    struct cg_annotations annotations = cg_stack_annotations(stack);
    add_launch(details, finding, annotations.call);
    add_operator(details, cg_stack_frames(stack), annotations.node);
}
