/* exhaustive.c: passes over the tree of schedules, and the checkpoint.
 * Invariant: the sites are frozen for a pass. A run that shows another starts the pass again, so
 * the pass that finishes has learned nothing. */
#include <xxhash.h>

#include "base/error.h"
#include "base/text_file.h"
#include "base/version.h"
#include "explore/sampler.h"
#include "explore/search.h"
#include "explore/tree.h"

enum {
    /* Sampling ends after this many runs that teach nothing. Lanes must agree on the sites. */
    QUIET_RUNS = 8,
    QUIET_RUNS_OF_LANES = 40,
    CHECKPOINT_SECONDS = 30
};

#define CHECKPOINT_FORMAT "{ss sI so so so}"
#define CHECKPOINT_KIND "unravel " UNRAVEL_VERSION " checkpoint 1"

struct pass {
    struct search *search;
    struct tree tree;
    char *path; /* of the checkpoint, or NULL */
};

/* Sampled runs may overstep a bound on preemptions, and then nothing may come of them but sites. */
static bool learn_sites(struct search *search, GError **error) {
    struct search_options options = search->options;
    struct analyzer *analyzer = search->analyzer;
    json_t *witnesses = search->witnesses;
    bool is_bounded = options.bounds.preemptions != UNBOUNDED;
    if (is_bounded) {
        search->analyzer = analyzer_new();
        search->options.stops_at = NULL;
        search->witnesses = NULL;
    }
    struct sampler *sampler = sampler_new(search->profile, STRATEGY_PORTFOLIO, options.bounds.seed,
                                          options.bounds.early_wakes);
    unsigned enough = search_lanes(search) > 1 ? QUIET_RUNS_OF_LANES : QUIET_RUNS;
    bool sound = true;
    for (unsigned quiet = 0; sound && quiet < enough && search_goes_on(search);) {
        sound = search_sample(search, sampler, error);
        quiet = search->learned ? 0 : quiet + 1;
        if (sound && !is_bounded && !options.keeps_going && history_failed(search->history))
            search_judge(search);
    }
    sampler_free(sampler);
    if (is_bounded) {
        analyzer_free(search->analyzer);
        search->findings = 0;
    }
    search->analyzer = analyzer;
    search->options = options;
    search->witnesses = witnesses;
    return sound;
}

/* A changed path would skip schedules, and the search would still be called exhaustive. */
static json_t *checksum_of(const json_t *json) {
    g_autofree char *text = json_dumps(json, JSON_COMPACT | JSON_SORT_KEYS);
    return json_sprintf("%08x", XXH32(text, strlen(text), 0));
}

static bool take_checksum(json_t *json) {
    json_auto_t *stored = json_incref(json_object_get(json, "checksum"));
    json_object_del(json, "checksum");
    json_auto_t *actual = checksum_of(json);
    return json_equal(stored, actual);
}

static bool save(const struct pass *pass, GError **error) {
    const struct search *search = pass->search;
    json_t *json =
        json_pack(CHECKPOINT_FORMAT, "kind", CHECKPOINT_KIND, "jobs", search->options.jobs,
                  "search", search_to_json(search), "sites", array_to_json(search->profile->sites),
                  "tree", tree_to_json(&pass->tree));
    json_object_set_new(json, "checksum", checksum_of(json));
    char *text = json_dumps(json, JSON_COMPACT);
    bool saved =
        g_file_set_contents_full(pass->path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
    g_prefix_error(error, "cannot write the checkpoint: ");
    free(text);
    json_decref(json);
    return saved;
}

static bool is_this_search(struct search *search, const struct tally *stored, uint64_t jobs,
                           GError **error) {
    if (!bounds_equal(&stored->bounds, &search->tally.bounds) ||
        stored->shard != search->tally.shard || jobs != search->options.jobs ||
        !stored->outcomes != !search->tally.outcomes)
        return fail(error, "it was made with other options");
    return search_identify(search, error) &&
           (g_strcmp0(stored->build_id, search->tally.build_id) == 0 ||
            fail(error, "it was made with another build of the program"));
}

static bool restore(struct pass *pass, json_t *json, GError **error) {
    struct search *search = pass->search;
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(uint64_t));
    json_t *stored, *stored_sites, *tree;
    const char *kind;
    uint64_t jobs;
    if (json_unpack(json, CHECKPOINT_FORMAT, "kind", &kind, "jobs", &jobs, "search", &stored,
                    "sites", &stored_sites, "tree", &tree) != 0 ||
        !g_str_equal(kind, CHECKPOINT_KIND) || !array_from_json(sites, stored_sites) ||
        !tree_from_json(&pass->tree, tree))
        return fail(error, "it is not a checkpoint of this version of unravel");
    if (!take_checksum(json))
        return fail(error, "it is damaged: its checksum is wrong");
    struct tally tally;
    if (!tally_from_json(&tally, json_object_get(stored, "tally"), error) ||
        !is_this_search(search, &tally, jobs, error)) {
        tally_clear(&tally);
        return false;
    }
    if (tally.stopped_by < STOPPED_BY_DIFFERENCE)
        tally.stopped_by = STOPPED_BY_NOTHING;
    tally_clear(&search->tally);
    search->tally = tally;
    search->options.runs += MIN(tally.runs * jobs, UNBOUNDED - search->options.runs);
    for (guint i = 0; i < sites->len; i++)
        profile_add_site(search->profile, g_array_index(sites, uint64_t, i));
    profile_settle(search->profile);
    return search_absorb(search, stored, error);
}

static bool resume(struct pass *pass, GError **error) {
    json_auto_t *json = json_file_read(pass->path, error);
    if (!json)
        return false;
    bool restored = restore(pass, json, error);
    g_prefix_error(error, "cannot resume from %s: ", pass->path);
    return restored;
}

/* Other lanes have dealt out a tree that lacks the new sites, so this one now takes all of it. */
static void start_again(struct pass *pass) {
    struct search *search = pass->search;
    struct tally *tally = &search->tally;
    tally->unsharded = search_lanes(search) > 1;
    tally->schedules = tally->failing_runs = tally->cut_runs = 0;
    json_object_clear(tally->outcomes);
    tree_clear(&pass->tree);
    tree_init(&pass->tree, &search->options.bounds, &search->runner, 0, 1);
}

static bool take_next_schedule(struct pass *pass, GError **error) {
    struct search *search = pass->search;
    struct tree *tree = &pass->tree;
    struct tally *tally = &search->tally;
    guint depth = tree->nodes->len, branches = tree->branches->len;
    uint64_t tickets = tree->tickets;
    struct setup setup = {.sites = search->profile->sites, .holds_back_freed = true};
    if (!search_run(search, setup, tree_begin_run(tree), error))
        return false;
    if (search->history->cut == CUT_INTERRUPTED) {
        g_array_set_size(tree->nodes, depth);
        g_array_set_size(tree->branches, branches);
        tree->tickets = tickets;
    } else if (tree_end_run(tree, search->history)) {
        search_judge(search);
    }
    if (tree->difference) {
        tally->difference = tally->difference ?: g_strdup(tree->difference);
        tally->stopped_by = STOPPED_BY_DIFFERENCE;
    } else if (search->learned && !tally->stopped_by) {
        start_again(pass);
    } else if (search->history->cut != CUT_INTERRUPTED) {
        tally->finished = !tree_advance(tree) && !search->learned;
    }
    return true;
}

bool search_exhaustively(struct search *search, GError **error) {
    const struct search_options *options = &search->options;
    g_autofree char *path =
        options->checkpoint && options->jobs > 1
            ? g_strdup_printf("%s.%d", options->checkpoint, (int)search->job + 1)
            : g_strdup(options->checkpoint);
    struct pass pass = {.search = search, .path = path};
    tree_init(&pass.tree, &options->bounds, &search->runner, search_lane(search),
              search_lanes(search));
    bool resumes = path && g_file_test(path, G_FILE_TEST_EXISTS);
    bool sound = resumes ? resume(&pass, error) : learn_sites(search, error);
    /* Sampling that was cut short cannot be resumed, and is done again. */
    bool saves = path && (resumes || !search->tally.stopped_by);
    for (int64_t due = 0; sound && !search->tally.finished && search_goes_on(search);) {
        if (saves && g_get_monotonic_time() >= due) {
            sound = save(&pass, error);
            due = g_get_monotonic_time() + (int64_t)CHECKPOINT_SECONDS * G_USEC_PER_SEC;
        }
        sound = sound && take_next_schedule(&pass, error);
    }
    sound = sound && (!saves || save(&pass, error));
    tree_clear(&pass.tree);
    return sound;
}
