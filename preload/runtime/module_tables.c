/* module_tables.c: looks things up in the tables that a loaded module carries. */
#include "runtime/modules.h"

static const void *find_segment(const struct module *module, uint32_t type) {
    for (unsigned i = 0; i < module->segment_count; i++)
        if (module->segments[i].p_type == type)
            return (const void *)(module->bias + module->segments[i].p_vaddr);
    return NULL;
}

struct range module_function(const struct module *module, uint64_t address) {
    /* Version 1, with the 4-byte encodings that every x86-64 linker writes. */
    enum { USUAL_FORMAT = 0x3b031b01, FDE_START_WORD = 2, FDE_LENGTH_WORD = 3 };
    const struct {
        uint32_t format;
        int32_t frames;
        uint32_t count;
        struct {
            int32_t start, description;
        } table[];
    } *index = find_segment(module, PT_GNU_EH_FRAME);
    if (!index || index->format != USUAL_FORMAT || !index->count)
        return (struct range){0};
    int64_t wanted = (int64_t)(address - (uint64_t)index);
    uint32_t low = 0;
    for (uint32_t high = index->count; high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;
        *(index->table[middle].start <= wanted ? &low : &high) = middle;
    }
    const int32_t *entry = (const int32_t *)((const char *)index + index->table[low].description);
    uint64_t start = (uint64_t)index + (uint64_t)index->table[low].start;
    struct range function = {start, start + (uint32_t)entry[FDE_LENGTH_WORD]};
    bool understood = (uint64_t)&entry[FDE_START_WORD] + (uint64_t)entry[FDE_START_WORD] == start;
    return understood && range_holds(function, address) ? function : (struct range){0};
}

static uint64_t dynamic_value(const struct module *module, int64_t tag) {
    for (const Elf64_Dyn *entry = find_segment(module, PT_DYNAMIC); entry && entry->d_tag; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

static const void *dynamic_table(const struct module *module, int64_t tag) {
    uint64_t address = dynamic_value(module, tag); /* the loader relocates it in place, if it can */
    return (const void *)(address + (address && address < module->start ? module->bias : 0));
}

bool module_binds(const struct module *module, uint64_t address) {
    enum { RESERVED_SLOTS = 3 };
    uint64_t slots = RESERVED_SLOTS + dynamic_value(module, DT_PLTRELSZ) / sizeof(Elf64_Rela);
    return address - (uint64_t)dynamic_table(module, DT_PLTGOT) < slots * sizeof(uint64_t);
}

uint64_t module_symbol(const struct module *module, const char *name) {
    enum { OLD_VERSION = 0x8000 };
    const struct {
        uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
        uint64_t bloom[];
    } *table = dynamic_table(module, DT_GNU_HASH);
    const Elf64_Sym *symbols = dynamic_table(module, DT_SYMTAB);
    const char *names = dynamic_table(module, DT_STRTAB);
    const uint16_t *versions = dynamic_table(module, DT_VERSYM);
    if (!table || !symbols || !names)
        return 0;
    uint32_t hash = 5381;
    size_t length = 0;
    for (; name[length]; length++)
        hash = hash * 33 + (uint8_t)name[length];
    const uint32_t *buckets = (const uint32_t *)&table->bloom[table->bloom_words];
    const uint32_t *chain = buckets + table->bucket_count - table->first_symbol;
    for (uint32_t i = buckets[hash % table->bucket_count]; i; i = chain[i] & 1 ? 0 : i + 1) {
        const Elf64_Sym *symbol = &symbols[i];
        if ((chain[i] | 1) != (hash | 1) || symbol->st_shndx == SHN_UNDEF ||
            (versions && versions[i] & OLD_VERSION) ||
            memcmp(names + symbol->st_name, name, length + 1) != 0)
            continue;
        uint64_t address = module->bias + symbol->st_value;
        return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? ((uint64_t(*)(void))address)()
                                                               : address;
    }
    return 0;
}
