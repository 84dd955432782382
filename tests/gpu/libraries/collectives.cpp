// NCCL with one rank, since it allows only one on each GPU.
#include "proof.h"

#include <nccl.h>

static ncclComm_t comm;
constexpr size_t count = 12;

int set_up()
{
    return ncclCommInitAll(&comm, 1, nullptr);
}

static int exchange()
{
    void *from = data("sendbuff", count, 4), *to = data("recvbuff", count, 4);
    TRY(ncclGroupStart());
    TRY(ncclSend(from, count, ncclFloat, 0, comm, nullptr));
    TRY(ncclRecv(to, count, ncclFloat, 0, comm, nullptr));
    return ncclGroupEnd();
}

void cases()
{
#define BUFFERS(size) data("sendbuff", count, size), data("recvbuff", count, size), count
    PROVE(ncclAllReduce, BUFFERS(4), ncclFloat, ncclSum, comm, nullptr);
    PROVE(ncclReduce, BUFFERS(8), ncclDouble, ncclSum, 0, comm, nullptr);
    PROVE(ncclBroadcast, BUFFERS(2), ncclHalf, 0, comm, nullptr);
    PROVE(ncclBcast, data("buff", count, 4), count, ncclInt, 0, comm, nullptr);
    PROVE(ncclReduceScatter, BUFFERS(4), ncclFloat, ncclSum, comm, nullptr);
    PROVE(ncclAllGather, BUFFERS(1), ncclChar, comm, nullptr);
    prove("ncclSend and ncclRecv", exchange);
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 28, 0)
    PROVE(ncclAlltoAll, BUFFERS(4), ncclFloat, comm, nullptr);
    PROVE(ncclGather, BUFFERS(4), ncclFloat, 0, comm, nullptr);
    PROVE(ncclScatter, BUFFERS(4), ncclFloat, 0, comm, nullptr);
#endif
}
