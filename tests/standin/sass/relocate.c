/* Fits a cubin to the addresses that its variables have in one context. */
#include "tests/standin/driver/memory.h"
#include "tests/standin/sass/warp.h"

#include <string.h>

/* Each moves bits of the address to bits of the place. A type may take several rows. */
static const struct {
    uint8_t type, from, to, width;
    bool generic;
} relocation_fields[] = {
    {0x01, 0, 0, 32, false},  {0x02, 0, 0, 64, false},   {0x03, 0, 0, 32, true},  {0x04, 0, 0, 64, true},
    {0x38, 0, 32, 32, false}, {0x39, 32, 32, 32, false}, {0x4b, 2, 16, 8, false}, {0x4b, 10, 34, 47, false},
};

uint64_t cubin_global_place(const struct cubin *cubin, const Elf64_Shdr *section)
{
    const Elf64_Shdr *values = cubin_section(cubin, ".nv.global.init", "");
    bool follows = values && strcmp(cubin->section_names + section->sh_name, ".nv.global") == 0;
    return follows ? cg_round_up(values->sh_size, cg_max(section->sh_addralign, 1)) : 0;
}

static uint64_t address_of(const struct instance *instance, const Elf64_Sym *symbol, bool generic)
{
    const struct cubin *cubin = instance->program->cubin;
    const Elf64_Shdr *section = &cubin->sections[symbol->st_shndx];
    const char *name = cubin->symbol_names + symbol->st_name, *home = cubin->section_names + section->sh_name;
    if (!symbol->st_shndx && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
        return !strcmp(name, "vprintf") ? SYSTEM_PRINTF : !strcmp(name, "__assertfail") ? SYSTEM_ASSERT : SYSTEM_OTHER;
    if (section->sh_flags & SHF_EXECINSTR)
        return CODE_BASE + section->sh_offset + symbol->st_value;
    if (strcmp(home, ".nv.global") == 0 || strcmp(home, ".nv.global.init") == 0)
        return instance->globals + cubin_global_place(cubin, section) + symbol->st_value;
    return (generic && strcmp(home, ".nv.constant3") == 0 ? instance->constants : 0) + symbol->st_value;
}

static void relocate(const struct instance *instance, const Elf64_Shdr *target, const Elf64_Rela *entry, bool in_place)
{
    const struct cubin *cubin = instance->program->cubin;
    uint8_t *place = instance->image + target->sh_offset + entry->r_offset;
    size_t size = cg_min(sizeof(uint128), target->sh_size - entry->r_offset);
    uint128 word = 0;
    bool known = false;
    memcpy(&word, place, size);
    for (size_t i = 0; i < CG_COUNT(relocation_fields); i++) {
        if (relocation_fields[i].type != ELF64_R_TYPE(entry->r_info))
            continue;
        unsigned from = relocation_fields[i].from, to = relocation_fields[i].to;
        uint128 mask = BITS(to, relocation_fields[i].width);
        uint64_t address =
            address_of(instance, &cubin->symbols[ELF64_R_SYM(entry->r_info)], relocation_fields[i].generic);
        address += in_place ? (uint64_t)((word & mask) >> to << from) : (uint64_t)entry->r_addend;
        word = (word & ~mask) | ((uint128)(address >> from) << to & mask);
        known = true;
    }
    memcpy(place, &word, size);
    cubin_holds(known, cubin->section_names + target->sh_name, "has a relocation of an unknown type");
}

static void fill(const struct instance *instance, uint64_t address, uint64_t size, const char *name)
{
    const Elf64_Shdr *values = cubin_section(instance->program->cubin, name, "");
    if (address)
        memset(host_view(address), 0, size);
    if (address && values && values->sh_type != SHT_NOBITS)
        memcpy(host_view(address), instance->image + values->sh_offset, values->sh_size);
}

void cubin_initialise(struct instance *instance)
{
    const struct cubin *cubin = instance->program->cubin;
    instance->image = copy_bytes(cubin->bytes, cubin->size);
    for (const Elf64_Shdr *table = cubin->sections; table < cubin->sections + cubin->section_count; table++) {
        if ((table->sh_type != SHT_RELA && table->sh_type != SHT_REL) ||
            !(cubin->sections[table->sh_info].sh_flags & SHF_ALLOC))
            continue;
        for (size_t at = 0; at < table->sh_size; at += table->sh_entsize) {
            Elf64_Rela entry = {0};
            memcpy(&entry, cubin->bytes + table->sh_offset + at, table->sh_entsize);
            relocate(instance, &cubin->sections[table->sh_info], &entry, table->sh_type == SHT_REL);
        }
    }
    fill(instance, instance->globals, instance->program->global_size, ".nv.global.init");
    fill(instance, instance->constants, CONSTANT_BANK_SIZE, ".nv.constant3");
}
