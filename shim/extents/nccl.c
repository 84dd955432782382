/* NCCL's collectives, sends and receives. Calls arrive as shim/libraries/imports.h describes, or by dlsym. */
#include "shim/extents/table.h"

static struct cg_library library = {{NULL}, NULL, NULL};
#define EXPORTS(symbol)

/* The calls in a group launch nothing: its end does, for all of them. */
static CG_THREAD_LOCAL struct group {
    unsigned depth, calls;
    bool is_in_doubt, is_faulty;
} group;

static int64_t size_of(int type)
{
    static const uint8_t sizes[] = {[ncclInt8] = 1,    [ncclUint8] = 1,    [ncclInt32] = 4,      [ncclUint32] = 4,
                                    [ncclInt64] = 8,   [ncclUint64] = 8,   [ncclFloat16] = 2,    [ncclFloat32] = 4,
                                    [ncclFloat64] = 8, [ncclBfloat16] = 2, [ncclFloat8e4m3] = 1, [ncclFloat8e5m2] = 1};
    return (unsigned)type < CG_COUNT(sizes) ? sizes[type] : CG_DOUBT;
}

static int64_t ranks_of(struct cg_call *call, ptr comm)
{
    int ranks;
    return CG_ASK(call, ncclCommCount, comm, &ranks) ? ranks : CG_DOUBT;
}

/* The share of a buffer that only the root uses. On the other ranks it may be anything. */
static int64_t if_root(struct cg_call *call, ptr comm, int root, int64_t parts)
{
    int rank;
    return !CG_ASK(call, ncclCommUserRank, comm, &rank) ? CG_DOUBT : rank == root ? parts : 0;
}

static void touch(struct cg_call *call, struct cg_operand operand, int64_t parts, int64_t length, int type)
{
    struct cg_text *sizes = cg_call_judge(call, operand, cg_times(cg_times(parts, length), size_of(type)));
    cg_call_describe(call, sizes, "count sendcount recvcount datatype");
    if (sizes && parts > 1)
        cg_text_printf(sizes, ", and %d ranks", (int)parts);
    group.calls++;
    group.is_in_doubt |= call->core.is_in_doubt;
    group.is_faulty |= call->core.is_faulty;
}

/* The buffer has so many parts, of `length` elements each. */
#define SENDS(parts, length) touch(call, OPERAND("sendbuff", sendbuff, CG_ACCESS_READ), parts, length, datatype)
#define RECEIVES(parts, length) touch(call, OPERAND("recvbuff", recvbuff, CG_ACCESS_WRITE), parts, length, datatype)
#define RANKS ranks_of(call, comm)
#define AT_ROOT(parts) if_root(call, comm, root, parts)

ROW(all_reduce, (ptr sendbuff, ptr recvbuff, wide count, int datatype, int op, ptr comm, ptr stream))
{
    SENDS(1, count);
    RECEIVES(1, count);
}
FUNCTION(all_reduce, ncclAllReduce);

ROW(reduce, (ptr sendbuff, ptr recvbuff, wide count, int datatype, int op, int root, ptr comm, ptr stream))
{
    SENDS(1, count);
    RECEIVES(AT_ROOT(1), count);
}
FUNCTION(reduce, ncclReduce);

ROW(broadcast, (ptr sendbuff, ptr recvbuff, wide count, int datatype, int root, ptr comm, ptr stream))
{
    SENDS(AT_ROOT(1), count);
    RECEIVES(1, count);
}
FUNCTION(broadcast, ncclBroadcast);

ROW(bcast, (ptr buff, wide count, int datatype, int root, ptr comm, ptr stream))
{
    touch(call, OPERAND("buff", buff, AT_ROOT(1) ? CG_ACCESS_READ : CG_ACCESS_WRITE), 1, count, datatype);
}
FUNCTION(bcast, ncclBcast);

ROW(reduce_scatter, (ptr sendbuff, ptr recvbuff, wide recvcount, int datatype, int op, ptr comm, ptr stream))
{
    SENDS(RANKS, recvcount);
    RECEIVES(1, recvcount);
}
FUNCTION(reduce_scatter, ncclReduceScatter);

ROW(all_gather, (ptr sendbuff, ptr recvbuff, wide sendcount, int datatype, ptr comm, ptr stream))
{
    SENDS(1, sendcount);
    RECEIVES(RANKS, sendcount);
}
FUNCTION(all_gather, ncclAllGather);

ROW(all_to_all, (ptr sendbuff, ptr recvbuff, wide count, int datatype, ptr comm, ptr stream))
{
    SENDS(RANKS, count);
    RECEIVES(RANKS, count);
}
FUNCTION(all_to_all, ncclAlltoAll);

ROW(gather, (ptr sendbuff, ptr recvbuff, wide count, int datatype, int root, ptr comm, ptr stream))
{
    SENDS(1, count);
    RECEIVES(AT_ROOT(RANKS), count);
}
FUNCTION(gather, ncclGather);

ROW(scatter, (ptr sendbuff, ptr recvbuff, wide count, int datatype, int root, ptr comm, ptr stream))
{
    SENDS(AT_ROOT(RANKS), count);
    RECEIVES(1, count);
}
FUNCTION(scatter, ncclScatter);

ROW(send, (ptr sendbuff, wide count, int datatype, int peer, ptr comm, ptr stream))
{
    SENDS(1, count);
}
FUNCTION(send, ncclSend);

ROW(receive, (ptr recvbuff, wide count, int datatype, int peer, ptr comm, ptr stream))
{
    RECEIVES(1, count);
}
FUNCTION(receive, ncclRecv);

ROW(group_start, ())
{
    if (!group.depth)
        group = (struct group){0};
    group.depth++;
}
FUNCTION(group_start, ncclGroupStart);

ROW(group_end, ())
{
    call->core.is_in_doubt = !group.depth || !group.calls || group.is_in_doubt;
    call->core.is_faulty = group.depth && group.is_faulty;
    group.depth -= group.depth > 0;
}
FUNCTION(group_end, ncclGroupEnd);
