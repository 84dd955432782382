/*
 * Objects that a pool carves out of memory that we already know. Each gets its own bounds, and guard zones where the
 * pool's owner has left room. Thread-safe; call with no lock of the core held, between cg_enter and cg_leave.
 */
#pragma once

#include "libguard/driver/driver.h"
#include "libguard/support/basics.h"

enum cg_piece_order {
    CG_PIECE_AT_ONCE,   /* nothing queued uses the memory: the change holds for every later launch on any stream */
    CG_PIECE_IN_STREAM, /* the change follows the work queued on `stream`, as in PyTorch's allocator */
};

struct cg_piece {
    uint64_t address, size;
    uint64_t room_before, room_after; /* bytes on each side that belong to the piece, and become its guard zones */
    enum cg_piece_order order;
    CUstream stream;
    bool no_canaries;  /* the zones are in the table but never written, as in a peer's copy of a symmetric heap */
    bool peers_write;  /* other processes write to it, so damage may have no culprit here */
    bool is_unwritten; /* the program can't count on what it holds, so init_check may fill it */
    bool is_temporary; /* its pool may be set aside for graphs, which go on using its memory after its free */
};

/* How much room a pool should add after an object of `size` bytes, by the `padding` option. */
uint64_t cg_piece_padding(uint64_t size);
/* Replaces the pieces that it overlaps. False if the object stays part of its pool: the memory is unknown, or
 * we are out of memory. */
bool cg_piece_add(const struct cg_piece *piece);
/* Checks the guard zones and marks the piece freed, in the order that it was added with. With CG_PIECE_AT_ONCE the
 * memory may be reused on return. False if no live piece starts at `address`. */
bool cg_piece_release(uint64_t address);
/* The pool has handed out this range, on `stream`, by a route that gives no piece: it is plain pool memory again. */
void cg_piece_forget(uint64_t address, uint64_t size, CUstream handle);
/* Waits until the canaries of the CG_PIECE_AT_ONCE pieces added so far are written. */
void cg_piece_wait_for_canaries(void);

/*
 * A packed piece comes from a pool that we ask for no padding, and that also hands out memory which we don't see. It
 * has bounds, and no canaries: the pool's memory is never written. The rest of its last `alignment` bytes must belong
 * to it. A segment in which such objects overlap, are misaligned or are made during a capture is checked as a whole
 * from then on. Of `piece`, only the address, size, order and stream count. `name` may be NULL.
 */
void cg_piece_add_packed(struct cg_piece piece, uint64_t alignment, const char *name);
/* Its memory is plain pool memory again. It can't stay marked as freed, since we may not see its next owner. */
void cg_piece_drop_packed(uint64_t address);

/* In fence mode, a fenced buffer for a framework's object. 0 if it can't be fenced, and the pool should serve it. */
uint64_t cg_piece_fenced_alloc(uint64_t size, CUstream handle);
/* Never waits: the pages are reused once the work queued so far, on any stream, can no longer touch them. */
void cg_piece_fenced_free(uint64_t address);
