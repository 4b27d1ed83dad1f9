/* places.c: names sites, from what a schedule stores or from a run's modules. */
#include "schedule/places.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/inert.h"
#include "symbols/symbols.h"

struct locator {
    const GPtrArray *modules;
    struct symbols *symbols;
    GHashTable *known;       /* sites, whether or not they have a place */
    struct schedule *places; /* holds those that do */
};

char *schedule_site_name(const struct schedule *schedule, uint64_t site) {
    for (guint i = 0; i < schedule->modules->len; i++) {
        const struct module *module = &g_array_index(schedule->modules, struct module, i);
        if (site_is_in(site, module)) {
            g_autofree char *name = g_uri_escape_string(module->path, "+", false);
            return g_strdup_printf("%s+0x%" PRIx64, name, site & SITE_OFFSET_MASK);
        }
    }
    return g_strdup_printf("0x%" PRIx64, site);
}

char *schedule_site_position(const struct schedule *schedule, uint64_t site) {
    const struct schedule_place *place = schedule_place(schedule, site);
    if (!place || !place->line)
        return schedule_site_name(schedule, site);
    g_autofree char *file = inert_text(place->file, strlen(place->file));
    return g_strdup_printf("%s:%u", file, place->line);
}

const struct schedule_place *schedule_place(const struct schedule *schedule, uint64_t site) {
    return g_hash_table_lookup(schedule->places, &site);
}

bool places_match(const struct schedule_place *one, const struct schedule_place *other) {
    if (!g_str_equal(one->function, other->function))
        return false;
    if (one->text_hash && other->text_hash)
        return one->text_hash == other->text_hash;
    return one->line == other->line && g_str_equal(one->file, other->file);
}

void schedule_set_place(struct schedule *schedule, uint64_t site, struct schedule_place place) {
    place.file = g_string_chunk_insert_const(schedule->strings, place.file);
    place.function = g_string_chunk_insert_const(schedule->strings, place.function);
    g_hash_table_insert(schedule->places, g_memdup2(&site, sizeof site),
                        g_memdup2(&place, sizeof place));
}

void schedule_add_module(struct schedule *schedule, struct module module) {
    const char *slash = strrchr(module.path, '/');
    module.path = g_string_chunk_insert_const(schedule->strings, slash ? slash + 1 : module.path);
    module.build_id = g_string_chunk_insert_const(schedule->strings, module.build_id);
    for (guint i = 0; i < schedule->modules->len; i++)
        if (g_array_index(schedule->modules, struct module, i).path == module.path)
            return;
    g_array_append_val(schedule->modules, module);
}

struct locator *locator_new(const GPtrArray *modules) {
    struct locator *locator = g_new(struct locator, 1);
    *locator = (struct locator){modules, symbols_new(NULL),
                                g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                                schedule_new()};
    return locator;
}

void locator_free(struct locator *locator) {
    symbols_free(locator->symbols);
    g_hash_table_unref(locator->known);
    schedule_free(locator->places);
    g_free(locator);
}

/* Spacing and a closing comment are left out, since they change nothing. */
static uint32_t hash_line(const char *text) {
    g_autoptr(GString) bare = g_string_new(NULL);
    for (; *text && !g_str_has_prefix(text, "//"); text++)
        if (!g_ascii_isspace(*text))
            g_string_append_c(bare, *text);
    return XXH32(bare->str, bare->len, 0) | 1;
}

static void locate(struct locator *locator, const struct module *module, uint64_t site) {
    schedule_add_module(locator->places, *module);
    if (module->flags & MODULE_MONITOR)
        return;
    const struct symbol_site *found =
        symbols_site(locator->symbols, (struct place){module, site & SITE_OFFSET_MASK});
    const struct symbol_frame *frame = found->frames;
    while (frame->library && frame + 1 < found->frames + found->count)
        frame++;
    if (!frame->function && !frame->file)
        return;
    g_autofree char *file = frame->file ? g_path_get_basename(frame->file) : NULL;
    const char *text = symbols_source_line(locator->symbols, frame);
    schedule_set_place(locator->places, site,
                       (struct schedule_place){file ? file : "",
                                               frame->function ? frame->function : "", frame->line,
                                               text ? hash_line(text) : 0});
}

const struct schedule_place *locator_find(struct locator *locator, uint64_t site) {
    if (!g_hash_table_contains(locator->known, &site))
        for (guint i = 0; i < locator->modules->len; i++)
            if (site_is_in(site, locator->modules->pdata[i])) {
                locate(locator, locator->modules->pdata[i], site);
                g_hash_table_add(locator->known, g_memdup2(&site, sizeof site));
                break;
            }
    return schedule_place(locator->places, site);
}

char *locator_position(struct locator *locator, uint64_t site) {
    locator_find(locator, site);
    return schedule_site_position(locator->places, site);
}
