// One thread replaces a title with strcpy while main measures it with strlen, and nothing orders
// the two calls.
// expect: race
#include <pthread.h>
#include <string.h>

char title[64] = "untitled";
const char *new_title = "quarterly report";
size_t width;

static void *rename_window(void *arg) {
    strcpy(title, new_title); // RACE
    return arg;
}

int main(void) {
    pthread_t t;
    pthread_create(&t, NULL, rename_window, NULL);
    width = strlen(title); // RACE
    pthread_join(t, NULL);
    return 0;
}
