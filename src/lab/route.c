/* route.c: routes to and from JSON. Invariant: whatever is read is bounded and checked. */
#include "lab/route.h"

#include <inttypes.h>

#include "base/error.h"

enum { SETUP_FIELDS = 3, BUILD_DIGITS = 8 };

struct route route_new(GArray *sites, uint64_t seed, bool holds_back_freed) {
    return (struct route){
        .setup = {.sites = sites, .seed = seed, .holds_back_freed = holds_back_freed},
        .choices = g_array_new(false, false, sizeof(struct choice))};
}

void route_clear(struct route *route) {
    g_clear_pointer(&route->setup.sites, g_array_unref);
    g_clear_pointer(&route->choices, g_array_unref);
}

void route_follow_story(struct route *route, const struct story *story) {
    g_array_set_size(route->choices, 0);
    for (guint i = 0; i < story->taken; i++) {
        const struct story_step *step = story_step(story, i);
        struct choice choice = {step->thread, step->wake, step->choice};
        if (step->kind != STEP_MARK)
            g_array_append_val(route->choices, choice);
    }
}

static bool read_setup(struct setup *setup, const char *text, const char *build_id,
                       GError **error) {
    g_auto(GStrv) fields = g_strsplit(text, "-", SETUP_FIELDS + SCHEDULE_SITES_MAX);
    if (g_strv_length(fields) < SETUP_FIELDS)
        return fail(error, "the link is cut short");
    if (strncmp(fields[0], build_id, BUILD_DIGITS) != 0)
        return fail(error, "the link was made with another build of the program");
    for (unsigned i = 1; fields[i]; i++) {
        guint64 number;
        if (!g_ascii_string_to_unsigned(fields[i], 16, 0, UINT64_MAX, &number, NULL))
            return fail(error, "the link is damaged");
        if (i == 1)
            setup->seed = number;
        else if (i == 2)
            setup->holds_back_freed = number;
        else
            g_array_append_val(setup->sites, number);
    }
    return true;
}

bool route_from_json(struct route *route, json_t *json, const struct route *usual,
                     const char *build_id, GError **error) {
    const char *setup = NULL;
    json_t *choices = NULL, *row;
    json_int_t seed = -1;
    if (json_unpack(json, "{s?s s?o s?I !}", "setup", &setup, "choices", &choices, "random",
                    &seed) ||
        (choices && !json_is_array(choices)))
        return fail(error, "a request holds only a setup, choices and a random seed");
    *route = route_new(setup ? g_array_new(false, false, sizeof(uint64_t))
                             : g_array_ref(usual->setup.sites),
                       usual->setup.seed, usual->setup.holds_back_freed);
    route->is_random = seed >= 0;
    route->random_seed = seed;
    if (!setup && !choices)
        g_array_append_vals(route->choices, usual->choices->data, usual->choices->len);
    size_t index;
    json_array_foreach(choices, index, row) {
        int thread, wake, choice, times;
        if (json_unpack(row, "[iiii!]", &thread, &wake, &choice, &times) || times < 1 ||
            times > ROUTE_STEPS_MAX - (int)route->choices->len)
            return fail(error, "the choices are damaged, or there are more than %d",
                        ROUTE_STEPS_MAX);
        while (times-- > 0)
            g_array_append_vals(route->choices, &(struct choice){thread, wake, choice}, 1);
    }
    return !setup || read_setup(&route->setup, setup, build_id, error);
}

json_t *route_to_json(const struct route *route, const char *build_id) {
    g_autoptr(GString) setup = g_string_new(NULL);
    g_string_printf(setup, "%.*s-%" PRIx64 "-%d", BUILD_DIGITS, build_id, route->setup.seed,
                    route->setup.holds_back_freed);
    for (guint i = 0; i < route->setup.sites->len; i++)
        g_string_append_printf(setup, "-%" PRIx64, g_array_index(route->setup.sites, uint64_t, i));
    json_t *rows = json_array();
    const struct choice *choices = (const struct choice *)route->choices->data;
    for (guint i = 0, next = 0; i < route->choices->len; i = next) {
        while (next < route->choices->len &&
               memcmp(&choices[next], &choices[i], sizeof *choices) == 0)
            next++;
        json_array_append_new(rows, json_pack("[iiii]", choices[i].thread, choices[i].wake,
                                              choices[i].choice, next - i));
    }
    return json_pack("{ss so}", "setup", setup->str, "choices", rows);
}
