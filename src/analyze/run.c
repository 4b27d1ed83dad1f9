/* run.c: owns what outlives a process, and keeps a bounded list of what went unobserved. */
#include "analyze/run.h"

enum { UNOBSERVED_LIMIT = 100 };

static void free_thread_info(void *data) {
    struct thread_info *info = data;
    g_free((char *)info->name);
    g_free(info);
}

void analyzed_run_init(struct analyzed_run *run) {
    *run = (struct analyzed_run){
        .analysis = {.findings = g_ptr_array_new(),
                     .unobserved = g_ptr_array_new_with_free_func(g_free)},
        .causes = causes_new(),
        .strings = g_string_chunk_new(4096),
        .modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .witnesses = g_ptr_array_new_with_free_func(g_free),
        .thread_infos = g_ptr_array_new_with_free_func(free_thread_info),
    };
}

void analyzed_run_clear(struct analyzed_run *run) {
    g_ptr_array_unref(run->analysis.findings);
    g_ptr_array_unref(run->analysis.unobserved);
    causes_free(run->causes);
    g_string_chunk_free(run->strings);
    g_hash_table_unref(run->modules);
    table_clear(&run->frames);
    table_clear(&run->call_chains);
    pool_clear(&run->frame_pool);
    g_ptr_array_unref(run->witnesses);
    g_ptr_array_unref(run->thread_infos);
}

void note_unobserved(struct analyzed_run *run, const char *sentence) {
    GPtrArray *sentences = run->analysis.unobserved;
    if (sentences->len > UNOBSERVED_LIMIT ||
        g_ptr_array_find_with_equal_func(sentences, sentence, g_str_equal, NULL))
        return;
    if (sentences->len == UNOBSERVED_LIMIT)
        sentence = "More went unobserved than is listed here.";
    g_ptr_array_add(sentences, g_strdup(sentence));
}

void note_damage(struct analyzed_run *run) {
    if (!run->damaged)
        note_unobserved(run, "Some events contradict the others and were ignored.");
    run->damaged = true;
}
