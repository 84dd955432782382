/* cuFFT. No getter tells a plan's layout, so we remember what each was made with. */
#include "libguard/support/map.h"
#include "shim/extents/table.h"

#include <inttypes.h>
#include <library_types.h>
#include <pthread.h>
#include <stdlib.h>

static struct cg_library library = {{NULL, "libcufft.so.11", "libcufft.so.12"}, NULL, NULL};
#define EXPORTS(symbol) \
    CG_VERSIONED_ENTRY_POINT(symbol, 1, "libcufft.so.11") CG_VERSIONED_ENTRY_POINT(symbol, 2, "libcufft.so.12")

#define MAX_RANK 3

/* The input or the output of a plan. */
struct side {
    int64_t element;
    bool is_real;
    int64_t embed[MAX_RANK], stride, distance;
};

struct plan {
    bool is_made;
    bool is_opaque;   /* callbacks or several GPUs decide what it touches */
    bool is_advanced; /* its sides have their own `embed`, `stride` and `distance` */
    int rank;
    int64_t sizes[MAX_RANK], batch;
    struct side input, output;
    ptr work_area;
    int64_t work_size;
};

/* Nothing is locked under this. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cg_map plans;

static uint64_t key_of(const struct cg_call *call, int handle)
{
    return (cg_mix((uintptr_t)call->copy) + (uint32_t)handle) << 1 | 1U;
}

/* One that we didn't see made is opaque. */
static struct plan recall(const struct cg_call *call, int handle)
{
    pthread_mutex_lock(&lock);
    const struct plan *known = cg_map_get(&plans, key_of(call, handle));
    struct plan plan = known ? *known : (struct plan){.is_opaque = true};
    pthread_mutex_unlock(&lock);
    return plan;
}

static void remember(const struct cg_call *call, int handle, struct plan plan)
{
    struct plan *kept = plan.is_opaque ? NULL : malloc(sizeof *kept);
    pthread_mutex_lock(&lock);
    free(cg_map_remove(&plans, key_of(call, handle)));
    if (kept && cg_map_put(&plans, key_of(call, handle), kept))
        *kept = plan;
    else
        free(kept);
    pthread_mutex_unlock(&lock);
}

static int64_t item(const struct cg_call *call, ptr array, int index)
{
    return call->function->is_wide ? ((const int64_t *)array)[index] : ((const int *)array)[index];
}

static struct side side_of_type(int data_type, int64_t stride, int64_t distance)
{
    bool is_real =
        data_type == CUDA_R_16F || data_type == CUDA_R_16BF || data_type == CUDA_R_32F || data_type == CUDA_R_64F;
    return (struct side){.element = cg_size_of(data_type), .is_real = is_real, .stride = stride, .distance = distance};
}

/* The cudaDataType of a cufftType's input or output. `real_here` is the type that has real numbers on that side. */
static int data_type_of(int type, int real_here, int double_real_here)
{
    bool is_double = type == CUFFT_Z2Z || type == CUFFT_D2Z || type == CUFFT_Z2D;
    return type == real_here ? CUDA_R_32F : type == double_real_here ? CUDA_R_64F : is_double ? CUDA_C_64F : CUDA_C_32F;
}

#define INPUT_TYPE(type) data_type_of(type, CUFFT_R2C, CUFFT_D2Z)
#define OUTPUT_TYPE(type) data_type_of(type, CUFFT_C2R, CUFFT_Z2D)

static void make(const struct cg_call *call, int handle, struct plan plan, ptr work_size)
{
    plan.is_made = true;
    plan.is_opaque |= recall(call, handle).is_opaque;
    plan.work_size = work_size ? *(const int64_t *)work_size : CG_DOUBT;
    remember(call, handle, plan);
}

static struct plan basic_plan(int type, int64_t batch, int rank, int64_t first, int64_t second, int64_t third)
{
    return (struct plan){.rank = rank,
                         .sizes = {first, second, third},
                         .batch = batch,
                         .input = side_of_type(INPUT_TYPE(type), 0, 0),
                         .output = side_of_type(OUTPUT_TYPE(type), 0, 0)};
}

/* Returns the new plan's handle. */
static int create(const struct cg_call *call, ptr handle)
{
    remember(call, *(const int *)handle, (struct plan){0});
    return *(const int *)handle;
}

NOTE_AFTER(create, (ptr handle))
{
    create(call, handle);
}
FUNCTION(create, cufftCreate);

NOTE_AFTER(make_1d, (int plan, int nx, int type, int batch, ptr workSize))
{
    make(call, plan, basic_plan(type, batch, 1, nx, 0, 0), workSize);
}
FUNCTION(make_1d, cufftMakePlan1d);

NOTE_AFTER(make_2d, (int plan, int nx, int ny, int type, ptr workSize))
{
    make(call, plan, basic_plan(type, 1, 2, nx, ny, 0), workSize);
}
FUNCTION(make_2d, cufftMakePlan2d);

NOTE_AFTER(make_3d, (int plan, int nx, int ny, int nz, int type, ptr workSize))
{
    make(call, plan, basic_plan(type, 1, 3, nx, ny, nz), workSize);
}
FUNCTION(make_3d, cufftMakePlan3d);

NOTE_AFTER(make_typed,
           (int plan, int rank, ptr n, ptr inembed, integer istride, integer idist, int inputtype, ptr onembed,
            integer ostride, integer odist, int outputtype, integer batch, ptr workSize, int executiontype))
{
    struct plan made = {.is_opaque = !inembed != !onembed || !n || rank < 1 || rank > MAX_RANK,
                        .is_advanced = inembed,
                        .rank = rank,
                        .batch = batch,
                        .input = side_of_type(inputtype, istride, idist),
                        .output = side_of_type(outputtype, ostride, odist)};
    for (int axis = 0; !made.is_opaque && axis < rank; axis++) {
        made.sizes[axis] = item(call, n, axis);
        made.input.embed[axis] = inembed ? item(call, inembed, axis) : 0;
        made.output.embed[axis] = onembed ? item(call, onembed, axis) : 0;
    }
    make(call, plan, made, workSize);
}
CG_FUNCTION(make_typed, cufftXtMakePlanMany, 0, 0, true);

NOTE_AFTER(make_many, (int plan, int rank, ptr n, ptr inembed, integer istride, integer idist, ptr onembed,
                       integer ostride, integer odist, int type, integer batch, ptr workSize))
{
    body_make_typed(call, plan, rank, n, inembed, istride, idist, INPUT_TYPE(type), onembed, ostride, odist,
                    OUTPUT_TYPE(type), batch, workSize, 0);
}
FUNCTION(make_many, cufftMakePlanMany);
CG_FUNCTION(make_many, cufftMakePlanMany64, 0, 0, true);

NOTE_AFTER(plan_1d, (ptr plan, int nx, int type, int batch))
{
    body_make_1d(call, create(call, plan), nx, type, batch, 0);
}
FUNCTION(plan_1d, cufftPlan1d);

NOTE_AFTER(plan_2d, (ptr plan, int nx, int ny, int type))
{
    body_make_2d(call, create(call, plan), nx, ny, type, 0);
}
FUNCTION(plan_2d, cufftPlan2d);

NOTE_AFTER(plan_3d, (ptr plan, int nx, int ny, int nz, int type))
{
    body_make_3d(call, create(call, plan), nx, ny, nz, type, 0);
}
FUNCTION(plan_3d, cufftPlan3d);

NOTE_AFTER(plan_many, (ptr plan, int rank, ptr n, ptr inembed, int istride, int idist, ptr onembed, int ostride,
                       int odist, int type, int batch))
{
    body_make_many(call, create(call, plan), rank, n, inembed, istride, idist, onembed, ostride, odist, type, batch, 0);
}
FUNCTION(plan_many, cufftPlanMany);

NOTE_AFTER(work_area, (int plan, ptr workArea))
{
    struct plan known = recall(call, plan);
    known.work_area = workArea;
    remember(call, plan, known);
}
FUNCTION(work_area, cufftSetWorkArea);

/* The program may size its work area by either answer, so the smaller one counts. */
NOTE_AFTER(work_size, (int handle, ptr workSize))
{
    struct plan known = recall(call, handle);
    known.work_size = least(known.work_size, workSize ? *(const int64_t *)workSize : CG_DOUBT);
    remember(call, handle, known);
}
FUNCTION(work_size, cufftGetSize);

NOTE_BEFORE(destroy, (int plan))
{
    remember(call, plan, (struct plan){.is_opaque = true});
}
FUNCTION(destroy, cufftDestroy);

NOTE_BEFORE(gpus, (int handle, int nGPUs, ptr whichGPUs))
{
    body_destroy(call, handle);
}
FUNCTION(gpus, cufftXtSetGPUs);

NOTE_BEFORE(policy, (int plan, int policy, ptr workSize))
{
    body_destroy(call, plan);
}
FUNCTION(policy, cufftXtSetWorkAreaPolicy);

NOTE_BEFORE(callback, (int plan, ptr callback_routine, int cbType, ptr caller_info))
{
    body_destroy(call, plan);
}
FUNCTION(callback, cufftXtSetCallback);

/* CUDA 12's header turns this function's name into the second symbol. */
NOTE_BEFORE(jit_callback, (int plan, ptr lto_callback_symbol_name, ptr lto_callback_fatbin,
                           wide lto_callback_fatbin_size, int type, ptr caller_info))
{
    body_destroy(call, plan);
}
FUNCTION(jit_callback, cufftXtSetJITCallback);
FUNCTION(jit_callback, __cufftXtSetJITCallback_12_7);

/* Opposite a real side, the last axis has only the first half of the spectrum. */
static int64_t bytes_of(const struct plan *plan, const struct side *side)
{
    bool is_halved = !side->is_real && (plan->input.is_real || plan->output.is_real);
    int64_t last = 0, whole = 1;
    for (int axis = 0; axis < plan->rank; axis++) {
        int64_t size = is_halved && axis == plan->rank - 1 ? plan->sizes[axis] / 2 + 1 : plan->sizes[axis];
        if (plan->is_advanced && axis && side->embed[axis] < size)
            return CG_DOUBT;
        last = cg_plus(cg_times(last, axis && plan->is_advanced ? side->embed[axis] : size), size - 1);
        whole = cg_times(whole, size);
    }
    int64_t elements = plan->is_advanced
                           ? strided(cg_plus(cg_times(last, side->stride), 1), side->distance, plan->batch)
                           : cg_times(whole, plan->batch);
    return cg_times(elements, side->element);
}

static void touch(struct cg_call *call, struct cg_operand operand, const struct plan *plan, const struct side *side)
{
    struct cg_text *sizes = cg_call_judge(call, operand, bytes_of(plan, side));
    if (!sizes)
        return;
    for (int axis = 0; axis < plan->rank; axis++)
        cg_text_printf(sizes, "%s%" PRId64, axis ? "x" : "the plan: n=", plan->sizes[axis]);
    for (int axis = 0; plan->is_advanced && axis < plan->rank; axis++)
        cg_text_printf(sizes, "%s%" PRId64, axis ? "x" : ", embed=", side->embed[axis]);
    if (plan->is_advanced)
        cg_text_printf(sizes, ", stride=%" PRId64 ", dist=%" PRId64, side->stride, side->distance);
    cg_text_printf(sizes, ", batch=%" PRId64, plan->batch);
}

/* ELEMENT and OTHER are the sizes of the function's input and output types, or 0 if it takes any. */
static void execute(struct cg_call *call, int handle, struct cg_operand input, struct cg_operand output)
{
    struct plan plan = recall(call, handle);
    ONLY_IF(plan.is_made && (!ELEMENT || (ELEMENT == plan.input.element && OTHER == plan.output.element)));
    /* A transform in place is one buffer, with one finding. */
    bool is_in_place = input.span.address == output.span.address;
    bool input_is_longer = bytes_of(&plan, &plan.input) > bytes_of(&plan, &plan.output);
    if (!is_in_place || input_is_longer)
        touch(call, input, &plan, &plan.input);
    if (!is_in_place || !input_is_longer)
        touch(call, output, &plan, &plan.output);
    if (plan.work_area)
        DESCRIBED(OPERAND("workArea", plan.work_area, CG_ACCESS_WRITE), plan.work_size, "the plan: workSize=%" PRId64,
                  plan.work_size);
}

#define EXECUTE(input, output) \
    execute(call, plan, OPERAND(#input, input, CG_ACCESS_READ), OPERAND(#output, output, CG_ACCESS_WRITE))

ROW(complex, (int plan, ptr idata, ptr odata, int direction))
{
    EXECUTE(idata, odata);
}
CG_FUNCTION(complex, cufftExecC2C, 8, 8, false);
CG_FUNCTION(complex, cufftExecZ2Z, 16, 16, false);

ROW(real, (int plan, ptr idata, ptr odata))
{
    EXECUTE(idata, odata);
}
CG_FUNCTION(real, cufftExecR2C, 4, 8, false);
CG_FUNCTION(real, cufftExecC2R, 8, 4, false);
CG_FUNCTION(real, cufftExecD2Z, 8, 16, false);
CG_FUNCTION(real, cufftExecZ2D, 16, 8, false);

ROW(any, (int plan, ptr input, ptr output, int direction))
{
    EXECUTE(input, output);
}
FUNCTION(any, cufftXtExec);
