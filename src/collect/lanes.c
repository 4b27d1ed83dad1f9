/* lanes.c: remembers who was given which stretch of each lane.
 * Invariant: a lane's grants are sorted by their first step. */
#include "collect/lanes.h"

enum { STEP_MASK = (1 << LANE_STEP_BITS) - 1 };

struct grant {
    uint32_t first_step;
    uint32_t thread;
    uint64_t position;
};

static void free_grants(void *grants) {
    if (grants)
        g_array_unref(grants);
}

GPtrArray *lanes_new(void) {
    return g_ptr_array_new_with_free_func(free_grants);
}

/* How many grants begin at or before `step`. */
static guint grants_up_to(const GArray *grants, uint32_t step) {
    guint low = 0, high = grants->len;
    if (high > 0 && g_array_index(grants, struct grant, high - 1).first_step <= step)
        return high;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(grants, struct grant, middle).first_step <= step)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool lanes_grant(GPtrArray *lanes, const struct record *record) {
    uint64_t lane = record->arg >> LANE_STEP_BITS;
    if (lane >= LANE_COUNT)
        return false;
    if (lane >= lanes->len)
        g_ptr_array_set_size(lanes, (gint)lane + 1);
    if (!lanes->pdata[lane])
        lanes->pdata[lane] = g_array_new(false, false, sizeof(struct grant));
    GArray *grants = lanes->pdata[lane];
    struct grant grant = {record->arg & STEP_MASK, record->stack, record->object};
    /* A grant reaches to the end of its lane, so it replaces any that begin later. */
    g_array_set_size(grants, grants_up_to(grants, grant.first_step));
    g_array_append_val(grants, grant);
    return true;
}

bool lanes_resolve(const GPtrArray *lanes, uint64_t moment, uint32_t *thread, uint64_t *position) {
    uint64_t lane = moment >> LANE_STEP_BITS;
    uint32_t step = moment & STEP_MASK;
    const GArray *grants = lane < lanes->len ? lanes->pdata[lane] : NULL;
    guint count = grants ? grants_up_to(grants, step) : 0;
    if (count == 0)
        return false;
    const struct grant *grant = &g_array_index(grants, struct grant, count - 1);
    *thread = grant->thread;
    *position = grant->position + (step - grant->first_step);
    return true;
}
