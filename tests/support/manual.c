/* manual.c: reads as much of Markdown as the manual uses. */
#include "support/manual.h"

#include "support/programs.h"

GArray *manual_blocks(const char *page) {
    GArray *blocks = g_array_new(false, false, sizeof(struct block));
    GRegex *parts =
        g_regex_new("^## (.*)$|^```(\\w*) ?(.*)\n((?s:.*?))^```$", G_REGEX_MULTILINE, 0, NULL);
    const char *section = "";
    GMatchInfo *match;
    for (g_regex_match(parts, read_file(source_path(page), NULL), 0, &match);
         g_match_info_matches(match); g_match_info_next(match, NULL)) {
        char **fields = g_match_info_fetch_all(match);
        if (*fields[1]) {
            section = fields[1];
            continue;
        }
        struct block block = {section, fields[2], *fields[3] ? fields[3] : NULL, fields[4]};
        g_array_append_val(blocks, block);
    }
    return blocks;
}

GArray *manual_commands(const struct block *block) {
    GArray *commands = g_array_new(false, false, sizeof(struct shown_command));
    bool is_console = g_str_equal(block->language, "console");
    if (!is_console && !g_str_equal(block->language, "sh"))
        return commands;
    GString *text = g_string_new(block->text);
    g_string_replace(text, "\\\n", "", 0);
    for (char **line = g_strsplit(text->str, "\n", -1); *line; line++) {
        if (is_console ? g_str_has_prefix(*line, "$ ") : **line != '\0') {
            struct shown_command command = {*line + (is_console ? strlen("$ ") : 0), ""};
            g_array_append_val(commands, command);
        } else if (commands->len > 0) {
            struct shown_command *last =
                &g_array_index(commands, struct shown_command, commands->len - 1);
            last->output = g_strconcat(last->output, *line, "\n", NULL);
        }
    }
    return commands;
}
