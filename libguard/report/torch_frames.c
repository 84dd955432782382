#include "libguard/report/torch_frames.h"

#include "libguard/report/source_line.h"
#include "libguard/support/paths.h"

#include <stdlib.h>
#include <string.h>

static const char *after(const char *text, const char *prefix)
{
    return text && cg_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static char *name_in_header(const char *path, const char *declaration)
{
    struct cg_text header = cg_source_text(NULL, path);
    const char *found = strstr(cg_text_string(&header), declaration);
    found = found ? strstr(found, "\"aten::") : NULL;
    char *name = found ? strndup(found + 1, strcspn(found + 1, "\"")) : NULL;
    cg_text_free(&header);
    return name;
}

/* `sum_dim_IntList` doesn't show where the operator's name ends and the overload's starts. PyTorch's header for the
 * operator says, and is itself named after some start of it. */
static char *name_of_overload(const char *library, const char *overload, size_t length)
{
    struct cg_text declaration = {0}, path = {0};
    cg_text_printf(&declaration, "struct TORCH_API %.*s {", (int)length, overload);
    const char *root = after(overload, "__i") ? overload + 3 : after(overload, "__") ? overload + 2 : overload;
    char *name = NULL;
    for (const char *end = root + 1; !name && !declaration.failed && end <= overload + length; end++) {
        if (*end != '_' && *end != ':')
            continue;
        cg_text_printf(&path, "%.*s../include/ATen/ops/%.*s_ops.h", (int)(cg_path_last_part(library) - library),
                       library, (int)(end - root), root);
        name = name_in_header(path.data, declaration.data);
        cg_text_free(&path);
    }
    cg_text_free(&declaration);
    return name;
}

char *cg_torch_operator(struct cg_frames stack)
{
    for (const struct cg_frame *frame = stack.items; frame < stack.items + stack.count; frame++) {
        const char *overload = after(frame->function, "at::_ops::");
        if (overload && frame->module)
            return name_of_overload(frame->module, overload, strcspn(overload, ":"));
    }
    return NULL;
}

char *cg_torch_node(struct cg_frames stack)
{
    for (const struct cg_frame *frame = stack.items; frame < stack.items + stack.count; frame++) {
        const char *name = after(frame->function, "torch::autograd::");
        const char *end = name ? strstr(name, "::apply(std::vector<at::Tensor") : NULL;
        if (!end || after(name, "PyNode::"))
            continue;
        name = after(name, "generated::") ? after(name, "generated::") : name;
        return strndup(name, (size_t)(end - name));
    }
    return NULL;
}
