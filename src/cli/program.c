/* program.c: refuses, before anything runs, a program that would ignore LD_PRELOAD.
 * Whatever slips through here is caught later, when the process never attaches. */
#include "cli/program.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/command.h"

/* The kernel's limits. */
enum { SCRIPT_LINE_MAX = 256, SCRIPT_DEPTH_MAX = 4 };

void program_cannot_run(const char *name, int number, GError **error) {
    g_set_error(error, UNRAVEL_ERROR, number == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE,
                "cannot run %s: %s", name, g_strerror(number));
}

static bool has_interpreter(Elf *elf) {
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return true;
    return false;
}

/* Returns NULL, or why it cannot be monitored. What is not a program at all is left to exec. */
static const char *binary_obstacle(int descriptor) {
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    GElf_Ehdr header;
    const char *obstacle = NULL;
    if (gelf_getehdr(elf, &header) && (header.e_type == ET_EXEC || header.e_type == ET_DYN)) {
        if (gelf_getclass(elf) != ELFCLASS64)
            obstacle = "it is a 32-bit program, and only x86-64 is supported";
        else if (header.e_machine != EM_X86_64)
            obstacle = "it is built for another processor, and only x86-64 is supported";
        else if (!has_interpreter(elf))
            obstacle = "it is statically linked, so it cannot load libunravel.so";
    }
    elf_end(elf);
    return obstacle;
}

static const char *privilege_obstacle(const char *path, const struct stat *status) {
    if (status->st_mode & S_ISUID)
        return "it is setuid, so the loader ignores LD_PRELOAD";
    if (status->st_mode & S_ISGID && status->st_mode & S_IXGRP)
        return "it is setgid, so the loader ignores LD_PRELOAD";
    if (getxattr(path, "security.capability", NULL, 0) > 0)
        return "it has file capabilities, so the loader ignores LD_PRELOAD";
    return NULL;
}

/* The program that a script's first line names, or NULL if this is not a script. */
static char *script_interpreter(int descriptor) {
    char line[SCRIPT_LINE_MAX + 1] = {0};
    if (pread(descriptor, line, SCRIPT_LINE_MAX, 0) < 2 || !g_str_has_prefix(line, "#!"))
        return NULL;
    const char *start = line + 2 + strspn(line + 2, " \t");
    return g_strndup(start, strcspn(start, " \t\n"));
}

/* Returns 0, or the errno that exec would give. */
static int executable_error(const char *path, struct stat *status) {
    if (stat(path, status) != 0 || access(path, X_OK) != 0)
        return errno;
    return S_ISREG(status->st_mode) ? 0 : S_ISDIR(status->st_mode) ? EISDIR : EACCES;
}

static bool check(const char *program, GError **error) {
    g_autofree char *path = g_strdup(program), *label = g_strdup(program);
    for (int depth = 0; depth <= SCRIPT_DEPTH_MAX; depth++) {
        struct stat status;
        int number = executable_error(path, &status);
        if (number != 0) {
            program_cannot_run(label, number, error);
            return false;
        }
        int descriptor = open(path, O_RDONLY | O_CLOEXEC);
        char *interpreter = descriptor < 0 ? NULL : script_interpreter(descriptor);
        const char *obstacle = interpreter ? NULL : privilege_obstacle(path, &status);
        if (descriptor >= 0) {
            obstacle = obstacle ? obstacle : binary_obstacle(descriptor);
            close(descriptor);
        }
        if (!interpreter)
            return !obstacle || fail(error, "cannot monitor %s: %s", label, obstacle);
        g_free(path);
        g_free(label);
        path = interpreter;
        label = g_strdup_printf("%s, the interpreter of %s", interpreter, program);
    }
    program_cannot_run(program, ELOOP, error);
    return false;
}

char *program_find(const char *name, GError **error) {
    g_autofree char *path = strchr(name, '/') ? g_strdup(name) : g_find_program_in_path(name);
    if (path)
        return check(path, error) ? g_steal_pointer(&path) : NULL;
    bool is_here = g_file_test(name, G_FILE_TEST_IS_REGULAR);
    g_set_error(error, UNRAVEL_ERROR, EXIT_NOT_FOUND, "cannot run %s: not found in PATH%s%s%s",
                name, is_here ? "; did you mean ./" : "", is_here ? name : "", is_here ? "?" : "");
    return NULL;
}
