/* causes.h: the findings of all processes, one per cause. A cause is named by a 64-bit key. */
#ifndef ANALYZE_CAUSES_H
#define ANALYZE_CAUSES_H

#include "analyze/finding.h"
#include "analyze/table.h"

enum { CAUSES_PER_KIND = 4096 };

struct cause {
    struct finding finding;
    uint64_t key;
    uint64_t found_at; /* the number of the event */
    /* The same instructions serve one purpose wherever they run: a race is on a flag if one of its
     * locations behaved as a flag and none proved not to be one. */
    bool flag_seen, flag_refuted;
};

struct causes {
    GPtrArray *all;
    struct table by_key, withdrawn;
    uint32_t per_kind[FINDING_THREAD_LEAK + 1];
    bool overflowed;
};

struct occurrence {
    enum finding_kind kind;
    enum severity severity;
    uint64_t key, count, found_at;
};

struct causes *causes_new(void);
struct causes *causes_copy(const struct causes *causes);
void causes_free(struct causes *causes);

/* Counts an occurrence. NULL: there are too many causes. If the finding has no `events`, this is
 * its first or gravest occurrence, and the caller describes it. */
struct cause *causes_count(struct causes *causes, struct occurrence occurrence);

bool causes_have(const struct causes *causes, enum finding_kind kind, uint64_t key);

/* Hides a cause that another finding explains, even if it turns up later. */
void causes_withdraw(struct causes *causes, enum finding_kind kind, uint64_t key);

/* The findings in the order found. They belong to `causes`; the caller frees the array. */
GPtrArray *causes_list(struct causes *causes);

/* One key for an array of uint64_t keys, whatever their order and repeats. Sorts it. */
uint64_t key_of_set(GArray *keys);

#endif
