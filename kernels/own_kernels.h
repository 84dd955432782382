/*
 * The bodies of our kernels, as C that also runs on the host. To run one there:
 *
 *   cudaguard_sweep:   cg_run_sweep(sweep, 0, 1)
 *   cudaguard_update and cudaguard_update_large:   cg_run_share(&batch->header, batch->ops, share, 0, 1) for each share
 *   cudaguard_contents:   cg_run_scan(scan, 0, 1)
 */
#pragma once

#include "kernels/lanes.h"
#include "kernels/own_kernels_abi.h"

#define CG_VECTOR_BYTES 16U
#define CG_CELLS_IN_ROW 16U
#define CG_MAX_POLLS 100000U

/* Offsets into a zone. It is intact when `first` is UINT32_MAX. */
struct cg_damage {
    uint32_t first, last;
};

CG_DEVICE uint64_t cg_canary_pair(uint32_t serial)
{
    return CG_CANARY(serial) * 0x100000001ULL;
}

CG_DEVICE uint64_t cg_zone_label(struct cg_zone zone)
{
    return zone.size | (uint64_t)zone.serial << 32;
}

/* Widens `damage` by the bytes of `difference`, which lies at `offset`, that are inside the zone and not zero. */
CG_DEVICE void cg_note_difference(struct cg_damage *damage, uint64_t difference, int32_t offset, uint32_t size)
{
    if (offset < 0)
        difference = offset <= -8 ? 0 : difference >> (8 * -offset);
    for (uint32_t at = offset < 0 ? 0 : (uint32_t)offset; difference && at < size; at++, difference >>= 8) {
        if (difference & 0xFFU) {
            damage->first = at < damage->first ? at : damage->first;
            damage->last = at > damage->last ? at : damage->last;
        }
    }
}

CG_DEVICE struct cg_damage cg_find_damage(struct cg_zone zone)
{
    struct cg_damage damage = {UINT32_MAX, 0};
    uint64_t canary = cg_canary_pair(zone.serial);
    int32_t first = (int32_t)(cg_lane() * CG_VECTOR_BYTES) - (int32_t)(zone.address % CG_VECTOR_BYTES);
    CG_UNROLL
    for (int32_t offset = first; offset < (int32_t)zone.size; offset += (int32_t)(CG_LANES * CG_VECTOR_BYTES)) {
        struct cg_pair seen = cg_load_pair(zone.address + (uint64_t)(int64_t)offset);
        if (seen.low != canary || seen.high != canary) {
            cg_note_difference(&damage, seen.low ^ canary, offset, zone.size);
            cg_note_difference(&damage, seen.high ^ canary, offset + 8, zone.size);
        }
    }
    if (cg_any_lane(damage.first != UINT32_MAX)) {
        damage.first = cg_lanes_min(damage.first);
        damage.last = ~cg_lanes_min(~damage.last);
    }
    return damage;
}

CG_DEVICE void cg_post(struct cg_mailbox mailbox, enum cg_record_type type, uint32_t site, uint64_t address,
                       uint32_t size, uint64_t root)
{
    uint32_t ticket = cg_atomic_add((uint32_t *)mailbox.tickets, 1U);
    struct cg_device_record *record = (struct cg_device_record *)mailbox.records + ticket % CG_RECORD_SLOTS;
    record->type = type;
    record->site = site;
    record->size = size;
    record->address = address;
    record->root = root;
    cg_publish_to_host(&record->ticket, ticket + 1);
}

CG_DEVICE void cg_post_damage(struct cg_mailbox mailbox, struct cg_zone zone, struct cg_damage damage, uint64_t launch)
{
    cg_post(mailbox, CG_RECORD_CANARY, zone.serial, zone.address + damage.first, damage.last - damage.first + 1,
            launch);
}

/* `entry` is where the zone is listed, or 0. */
CG_DEVICE void cg_sweep_zone(const struct cg_sweep *sweep, struct cg_zone zone, uint64_t entry)
{
    /* An unused entry keeps its old address, which may be unmapped by now. */
    if (!zone.size)
        return;
    struct cg_damage damage = cg_find_damage(zone);
    if (damage.first == UINT32_MAX || cg_lane() != 0)
        return;
    uint32_t *posted = (uint32_t *)sweep->mailbox.tickets + CG_CANARY_TICKETS;
    bool has_room = (int32_t)(sweep->record_limit - cg_atomic_add(posted, 1U)) > 0;
    /* If the entry has changed, the memory went to a new owner while we read it. */
    if (has_room && (!entry || cg_atomic_replace(entry + sizeof zone.address, cg_zone_label(zone), 0ULL)))
        cg_post_damage(sweep->mailbox, zone, damage, sweep->launch);
    else
        cg_atomic_add(posted, UINT32_MAX);
}

CG_DEVICE void cg_count_sweeping_block(struct cg_mailbox mailbox, uint32_t change)
{
    if (cg_leads_block())
        cg_atomic_add((uint32_t *)mailbox.tickets + CG_SWEEPING_BLOCKS, change);
}

CG_DEVICE struct cg_zone cg_listed_zone(const struct cg_sweep *sweep, uint32_t index)
{
    struct cg_pair listed = {0, 0};
    if (index < sweep->zone_count)
        listed = cg_load_pair(sweep->zones + (uint64_t)index * sizeof(struct cg_zone));
    struct cg_zone zone = {listed.low, (uint32_t)listed.high, (uint32_t)(listed.high >> 32)};
    return zone;
}

CG_DEVICE void cg_run_sweep(const struct cg_sweep *sweep, uint32_t worker, uint32_t workers)
{
    cg_count_sweeping_block(sweep->mailbox, 1U);
    cg_block_barrier();
    /* The next entry is loaded while this zone is scanned, which hides the load's latency. */
    struct cg_zone next = cg_listed_zone(sweep, worker);
    for (uint32_t index = worker; index < sweep->zone_count; index += workers) {
        struct cg_zone zone = next;
        next = cg_listed_zone(sweep, index + workers);
        cg_sweep_zone(sweep, zone, sweep->zones + (uint64_t)index * sizeof zone);
    }
    /* Freed ranges go to the last warps first, as the first ones have the most guard zones. */
    uint32_t part = workers - 1 - worker;
    for (uint32_t index = 0; index < sweep->range_count; index++) {
        const struct cg_poisoned_range *range = &sweep->ranges[index];
        uint32_t parts = (uint32_t)((range->size + CG_ZONE_LIMIT - 1) / CG_ZONE_LIMIT);
        for (; part < parts; part += workers) {
            uint64_t at = (uint64_t)part * CG_ZONE_LIMIT;
            uint32_t size = part + 1 < parts ? CG_ZONE_LIMIT : (uint32_t)(range->size - at);
            struct cg_zone zone = {range->address + at, size, range->serial};
            cg_sweep_zone(sweep, zone, 0);
        }
        part -= parts;
    }
    cg_block_barrier();
    cg_count_sweeping_block(sweep->mailbox, UINT32_MAX);
}

/* The memory of an unlisted zone may be unmapped as soon as this batch ends, and a sweep on another stream may have
 * read its entry just before. Back-to-back sweeps may keep the count above 0, so the wait is limited. */
CG_DEVICE void cg_wait_for_sweeps(struct cg_mailbox mailbox)
{
    uint32_t *sweeping = (uint32_t *)mailbox.tickets + CG_SWEEPING_BLOCKS;
    for (uint32_t polls = 0; polls < CG_MAX_POLLS && cg_atomic_add(sweeping, 0U); polls++)
        cg_pause();
}

/* A word changes only if it still holds the canary, so this can't harm the memory's next owner. */
CG_DEVICE void cg_erase_canaries(struct cg_zone zone)
{
    uint32_t *words = (uint32_t *)((zone.address + 3) / 4 * 4), *end = (uint32_t *)((zone.address + zone.size) / 4 * 4);
    for (uint32_t *word = words + cg_lane(); word < end; word += CG_LANES)
        cg_atomic_clear_if(word, CG_CANARY(zone.serial));
}

CG_DEVICE void cg_verify(struct cg_mailbox mailbox, const struct cg_op *op)
{
    struct cg_damage damage = cg_find_damage(op->zone);
    if (cg_lane() == 0)
        (void)cg_atomic_replace(op->target + sizeof op->zone.address, cg_zone_label(op->zone), 0ULL);
    if (cg_lane() == 0 && damage.first != UINT32_MAX) {
        cg_atomic_add((uint32_t *)mailbox.tickets + CG_CANARY_TICKETS, 1U);
        cg_post_damage(mailbox, op->zone, damage, 0);
    }
    /* The entry goes first, or a sweep on another stream would take the zeros for damage. */
    if (op->erases) {
        cg_lanes_publish();
        cg_erase_canaries(op->zone);
    }
}

CG_DEVICE void cg_read_counters(struct cg_mailbox mailbox, const struct cg_op *op)
{
    if (cg_lane() != 0)
        return;
    struct cg_site_counters *counters = (struct cg_site_counters *)op->target;
    uint32_t errors = cg_atomic_swap(&counters->errors, 0U);
    uint32_t warnings = cg_atomic_swap(&counters->warnings, 0U);
    cg_post(mailbox, CG_RECORD_COUNT, op->tag, errors, 0, warnings);
}

CG_DEVICE void cg_fill(const struct cg_op *op)
{
    uint64_t canary = cg_canary_pair(op->zone.serial), start = op->zone.address, end = start + op->zone.size;
    uint64_t first = start - start % CG_VECTOR_BYTES + (uint64_t)cg_lane() * CG_VECTOR_BYTES;
    for (uint64_t at = first; at < end; at += (uint64_t)CG_LANES * CG_VECTOR_BYTES) {
        if (at >= start && at + CG_VECTOR_BYTES <= end) {
            cg_store_pair(at, canary, canary);
            continue;
        }
        for (uint64_t byte = at < start ? start : at; byte < end && byte < at + CG_VECTOR_BYTES; byte++)
            *(uint8_t *)byte = (uint8_t)(canary >> (byte % 8 * 8));
    }
    cg_lanes_publish();
    if (op->target && cg_lane() == 0)
        cg_store_pair(op->target, start, cg_zone_label(op->zone));
}

/* Each lane loads a row of versions before it stores anything, so that it waits for memory only once for them all. */
CG_DEVICE void cg_set_cells(const struct cg_op *op, uint32_t version)
{
    uint32_t *versions = (uint32_t *)op->versions, count = op->count;
    for (uint32_t first = cg_lane(); first < count; first += CG_CELLS_IN_ROW * CG_LANES) {
        uint32_t seen[CG_CELLS_IN_ROW];
        CG_UNROLL_ALL
        for (uint32_t step = 0; step < CG_CELLS_IN_ROW; step++)
            seen[step] = first + step * CG_LANES < count ? versions[first + step * CG_LANES] : version + 1;
        CG_UNROLL_ALL
        for (uint32_t step = 0; step < CG_CELLS_IN_ROW; step++) {
            uint32_t index = first + step * CG_LANES;
            if ((int32_t)(version - seen[step]) >= 0) {
                versions[index] = version;
                cg_store_pair(op->target + index * sizeof(struct cg_bounds), op->bounds.start, op->bounds.end);
            }
        }
    }
}

CG_DEVICE void cg_set_pages(const struct cg_op *op, uint32_t version)
{
    struct cg_page_label *labels = (struct cg_page_label *)op->versions;
    for (uint32_t index = cg_lane(); index < op->count; index += CG_LANES) {
        if ((int32_t)(version - labels[index].version) >= 0) {
            cg_store_pair(op->target + index * sizeof(struct cg_bounds), op->bounds.start, op->bounds.end);
            labels[index].tag = op->tag ? op->tag + index : 0;
            labels[index].version = version;
        }
    }
}

CG_DEVICE void cg_run_op(const struct cg_batch_header *header, const struct cg_op *op)
{
    if (op->type == CG_OP_VERIFY)
        cg_verify(header->mailbox, op);
    else if (op->type == CG_OP_READ_COUNTERS)
        cg_read_counters(header->mailbox, op);
    else if (op->type == CG_OP_FILL)
        cg_fill(op);
    else if (op->type == CG_OP_CELLS)
        cg_set_cells(op, header->version);
    else
        cg_set_pages(op, header->version);
}

/* The workers are those of one block, whose barrier keeps the phases apart. */
CG_DEVICE void cg_run_share(const struct cg_batch_header *header, const struct cg_op *ops, uint32_t share,
                            uint32_t worker, uint32_t workers)
{
    uint32_t end = share == header->last_share ? header->count : header->share_starts[share + 1];
    bool leads_batch = !share && cg_leads_block();
    if (leads_batch && header->marker_at)
        *(volatile uint32_t *)header->marker_at = header->marker;
    for (uint32_t phase = 0; phase < CG_OP_PHASES; phase++) {
        if (phase)
            cg_block_barrier();
        if (phase == CG_OP_PHASES - 1 && leads_batch && header->unlists_zones)
            cg_wait_for_sweeps(header->mailbox);
        for (uint32_t index = header->share_starts[share] + worker; index < end; index += workers)
            if (CG_OP_PHASE(ops[index].type) == phase)
                cg_run_op(header, &ops[index]);
    }
}

/* Memory that the table doesn't know passes. A colliding page's entry only makes a record that the host drops. */
CG_DEVICE bool cg_table_holds(uint64_t pages, uint64_t address, uint64_t size)
{
    struct cg_pair entry = cg_load_pair(pages + (address >> CG_PAGE_SHIFT) % CG_PAGE_SLOTS * sizeof entry);
    if (entry.high & CG_LEAF_FLAG)
        entry = cg_load_pair(entry.low + (address % CG_PAGE_SIZE >> (uint32_t)entry.high) * sizeof entry);
    return !entry.high || (address >= entry.low && address <= entry.high && size <= entry.high - address);
}

CG_DEVICE void cg_run_scan(const struct cg_contents_scan *scan, uint64_t thread, uint64_t threads)
{
    for (uint64_t index = thread; index < scan->count; index += threads) {
        int64_t value = scan->width == sizeof(int32_t) ? ((const int32_t *)scan->elements)[index]
                                                       : ((const int64_t *)scan->elements)[index];
        if (scan->pages ? cg_table_holds(scan->pages, (uint64_t)value, scan->target_size)
                        : value >= scan->lowest && value <= scan->highest)
            continue;
        if (cg_atomic_swap((uint32_t *)scan->mailbox.tickets + CG_LAST_SCAN, scan->number) != scan->number)
            cg_post(scan->mailbox, CG_RECORD_CONTENTS, scan->number, (uint64_t)value, 0, index);
        return;
    }
}
