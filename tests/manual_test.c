/* Each page's commands run in their order, in a folder that stands in for the reader's. */
#include <criterion/criterion.h>
#include <criterion/parameterized.h>

#include "support/manual.h"
#include "support/programs.h"

/* What the pages take the reader to have. $1 is the checkout, $2 the build and $3 the page. */
static const char READERS_FOLDER[] =
    "set -e; ln -s \"$1\"/{samples,include} .; ln -s \"$2\" build\n"
    "cc -g -pthread samples/stock_count.c -o stock_count\n"
    "for name in program server service test; do cp stock_count $name; done\n"
    "printf 'check:\\n\\t./test || true\\n' >Makefile\n"
    "cp \"$1/tests/programs/clean/release_acquire_flag.c\" queue.c\n"
    "unravel record --level=full ./program || test $? = 1\n"
    "case $3 in\n"
    "*/replay.md) cc -g -pthread \"$1/tests/replay_programs/shop.c\" -o shop ;;\n"
    "*/explaining.md) unravel explore -o failing.schedule ./program || test $? = 66 ;;\n"
    "*/memory-orders.md) cc -g -pthread \"$1/tests/programs/driven/hidden_race.c\" -o program ;;\n"
    "esac\n";

/* These build and test the checkout itself, as CI and install_test do. */
static bool works_on_checkout(const char *line) {
    return g_regex_match_simple("^(scripts/|make |.*build/tests/)", line, 0, 0);
}

static char *replaced(const char *text, const char *pattern, const char *with) {
    return g_regex_replace_literal(g_regex_new(pattern, 0, 0, NULL), text, -1, 0, with, 0, NULL);
}

/* The first match's group, or NULL. */
static const char *found(const char *text, const char *pattern) {
    return g_regex_split_simple(pattern, text, G_REGEX_MULTILINE, 0)[*text != '\0'];
}

static struct result visit_lab(const char *line) {
    struct job job = script_start(WORDS(g_strconcat("exec ", line, NULL)));
    job_await_output(job, "http://127.0.0.1:");
    kill(job.pid, SIGINT);
    return job_finish(job);
}

/* `id` is that of the latest finding, which a reader would copy. */
static void run(struct shown_command command, const char **id) {
    char *line = replaced(command.line, "/usr/local/lib", "build");
    line = replaced(replaced(line, "/tmp/", "./"), "(?<=--finding=|--confirm=)[0-9a-f]+", *id);
    struct result result = g_str_has_prefix(line, "unravel lab") ? visit_lab(line) : bash(line);
    const char *said = g_strconcat(result.out, result.err, NULL);
    *id = found(said, " id:([0-9a-f]{12})") ?: *id;

    /* The sample exits with 1 if it loses its update, and parallel counts the jobs that fail. */
    bool did_its_job = result.status == 0 || result.status == 66 ||
                       (result.status == 1 && found(said, "^([67]) left$")) ||
                       (result.status == 128 + SIGABRT && strstr(said, "Assertion")) ||
                       (g_str_has_prefix(line, "parallel") && strstr(said, " left"));
    cr_assert(did_its_job && !strstr(said, "ld.so"), "%s: status %d\n%s", line, result.status,
              said);
    const char *error = found(command.output, "^(error: \\w+ \\w+ \\w+)");
    cr_assert(!error || (result.status == 66 && strstr(said, error)), "%s: no '%s' in\n%s", line,
              error, said);
}

struct page {
    char path[64];
};

static bool has_commands(const char *page) {
    return found(read_file(source_path(page), NULL), "^```(sh|console)$");
}

ParameterizedTestParameters(manual, commands_work) {
    static struct page pages[32] = {{"README.md"}, {"samples/README.md"}};
    size_t count = 2;
    GDir *docs = g_dir_open(source_path("docs"), 0, NULL);
    for (const char *name; count < G_N_ELEMENTS(pages) && (name = g_dir_read_name(docs));) {
        g_snprintf(pages[count].path, sizeof pages->path, "docs/%s", name);
        /* recipes_test runs that page. */
        count += g_str_has_suffix(name, ".md") && !g_str_equal(name, "recipes.md");
    }
    return cr_make_param_array(struct page, pages, count);
}

ParameterizedTest(struct page *page, manual, commands_work) {
    if (!has_commands(page->path))
        return;
    struct result prepared = bash(READERS_FOLDER, SOURCE_ROOT, built_path(""), page->path);
    assert_status(prepared, 0);
    GArray *blocks = manual_blocks(page->path);
    const char *id = "";
    for (guint i = 0; i < blocks->len; i++) {
        GArray *commands = manual_commands(&g_array_index(blocks, struct block, i));
        for (guint j = 0; j < commands->len; j++)
            if (!works_on_checkout(g_array_index(commands, struct shown_command, j).line))
                run(g_array_index(commands, struct shown_command, j), &id);
    }
}

Test(manual, links_lead_somewhere) {
    struct result broken =
        bash("cd \"$1\"; grep -oHP '\\]\\(\\K[^):]+(?=\\))' *.md docs/*.md samples/*.md |\n"
             "while IFS=':#' read -r page file anchor; do\n"
             "    target=$page; [ -z \"$file\" ] || target=$(dirname $page)/$file\n"
             "    [ -e $target ] && { [ -z \"$anchor\" ] || sed -n 's/^#\\+ //p' $target |\n"
             "        tr 'A-Z ' a-z- | tr -cd 'a-z0-9_\\n-' | grep -qx -- $anchor; } ||\n"
             "        echo \"$page: $file#$anchor\"\n"
             "done",
             SOURCE_ROOT);
    cr_assert_str_empty(broken.out, "%s", broken.out);
}

Test(manual, names_every_option) {
    struct result missing =
        bash("for command in $(unravel --help | grep -oP '^  \\K[a-z]+(?=  )'); do\n"
             "    unravel $command --help | grep -oP '^ +(-., )?\\K--[a-z-]+'\n"
             "done | sort -u | while read -r option; do\n"
             "    grep -qP -- \"$option(?![a-z-])\" \"$1\"/docs/*.md || echo $option\n"
             "done",
             SOURCE_ROOT);
    cr_assert_str_empty(missing.out, "%s", missing.out);
}

Test(manual, its_example_of_a_schedule_loads) {
    struct result result = bash("sed -n '/^unravel schedule/,/^end$/p' \"$1\" >s; unravel info s",
                                source_path("docs/formats.md"));
    assert_status(result, 0);
}
