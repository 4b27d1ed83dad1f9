/* Starts argv[2], with an empty environment, in the way that argv[1] names. */
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    char *words[] = {argv[argc - 1], NULL};
    clearenv();
    if (strcmp(argv[1], "system") == 0)
        return system(words[0]) != 0;
    if (strcmp(argv[1], "exec") == 0)
        return execl(words[0], words[0], (char *)NULL) == 0;
    if (strcmp(argv[1], "spawn") == 0) {
        posix_spawn(NULL, words[0], NULL, NULL, words, words + 1);
    } else if ((strcmp(argv[1], "vfork") == 0 ? vfork() : fork()) == 0) {
        execv(words[0], words);
        _exit(0);
    }
    wait(NULL);
}
