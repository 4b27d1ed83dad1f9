/* serial.c: input, interruption and statuses for serial runs. */
#include "cli/serial.h"

#include <poll.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/command.h"
#include "cli/message.h"

enum { INPUT_MEGABYTES_MAX = 1024, INPUT_SILENCE_MS = 2000 };

static volatile sig_atomic_t interruption;

static void note_interruption(int signal) {
    interruption = signal;
}

const volatile sig_atomic_t *serial_catch_interrupts(void) {
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    struct sigaction action = {.sa_handler = note_interruption, .sa_flags = SA_RESTART}, before;
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
    return &interruption;
}

GBytes *serial_read_input(GError **error) {
    g_autoptr(GByteArray) input = g_byte_array_new();
    guint8 block[BUFSIZ];
    for (ssize_t size = !isatty(STDIN_FILENO); size > 0 && !interruption;) {
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, INPUT_SILENCE_MS) <= 0) {
            say("standard input is still open after %u bytes; each run is given those", input->len);
            break;
        }
        size = read(STDIN_FILENO, block, sizeof block);
        if (size < 0 || input->len >> 20 >= INPUT_MEGABYTES_MAX) {
            errno = size < 0 ? errno : EFBIG;
            fail_errno(error, "cannot keep standard input for each run");
            return NULL;
        }
        g_byte_array_append(input, block, size);
    }
    return g_byte_array_free_to_bytes(g_steal_pointer(&input));
}

uint64_t serial_epoch(void) {
    return (uint64_t)g_get_real_time() * 1000;
}

int serial_status(struct schedule_outcome outcome) {
    if (outcome.end == SCHEDULE_EXIT)
        return outcome.status;
    return EXIT_BY_SIGNAL + (outcome.status ? outcome.status : SIGKILL);
}
