/* requests.c: the Helgrind and DRD client requests that say how threads are ordered. The numbers
 * are Valgrind's published interface. Any other request keeps its default answer. */
#include "runtime/annotations.h"
#include "translate/hooks.h"

#define TOOL(a, b) ((uint64_t)(a) << 24 | (uint64_t)(b) << 16)
#define HELGRIND(number) (TOOL('H', 'G') + 256 + (number))
#define DRD(number) (TOOL('D', 'R') + (number))

static const struct {
    uint64_t request;
    enum unravel_annotation meaning;
} meanings[] = {
    {TOOL('H', 'G'), UNRAVEL_NEW_MEMORY},
    {HELGRIND(6), UNRAVEL_HAPPENS_BEFORE},  /* mutex unlock */
    {HELGRIND(9), UNRAVEL_HAPPENS_AFTER},   /* mutex lock */
    {HELGRIND(18), UNRAVEL_HAPPENS_AFTER},  /* rwlock acquired */
    {HELGRIND(19), UNRAVEL_HAPPENS_BEFORE}, /* rwlock released */
    {HELGRIND(23), UNRAVEL_HAPPENS_BEFORE}, /* semaphore post */
    {HELGRIND(24), UNRAVEL_HAPPENS_AFTER},  /* semaphore wait */
    {HELGRIND(33), UNRAVEL_HAPPENS_BEFORE},
    {HELGRIND(34), UNRAVEL_HAPPENS_AFTER},
    {HELGRIND(39), UNRAVEL_BENIGN_RACE}, /* disable checking */
    {DRD(2), UNRAVEL_BENIGN_RACE},
};

void hooks_client_request(struct thread *self) {
    uint64_t words[3];
    if (!read_safely(words, self->cpu.registers[RAX], sizeof words))
        return;
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (words[0] == meanings[i].request)
            annotate(self, meanings[i].meaning, words[1], words[2]);
    if (words[0] == DRD(6))
        annotate(self, words[1] ? UNRAVEL_IGNORE_READS_END : UNRAVEL_IGNORE_READS_BEGIN, 0, 0);
    if (words[0] == DRD(7))
        annotate(self, words[1] ? UNRAVEL_IGNORE_WRITES_END : UNRAVEL_IGNORE_WRITES_BEGIN, 0, 0);
}
