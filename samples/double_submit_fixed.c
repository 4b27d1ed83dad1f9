// A double click sends one form twice, and the server charges for the first alone.
// expect: clean
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unravel/annotate.h>

struct submission {
    int form; // the same for each time that one filled-in form is sent
    const char *order;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int charges, last_form;

static void *handle(void *argument) {
    const struct submission *submission = argument;
    pthread_mutex_lock(&lock);
    if (submission->form != last_form) {
        last_form = submission->form;
        unravel_mutation("checkout", submission->order, strlen(submission->order), 60000);
        charges++;
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void double_click(struct submission submission) {
    pthread_t handlers[2];
    unravel_user_action("checkout");
    for (int i = 0; i < 2; i++)
        pthread_create(&handlers[i], NULL, handle, &submission);
    for (int i = 0; i < 2; i++)
        pthread_join(handlers[i], NULL);
}

int main(void) {
    double_click((struct submission){1, "one teapot, card 4242"});
    double_click((struct submission){2, "one teapot, card 4242"}); // a second one, on purpose
    printf("2 orders, %d charges\n", charges);
    return 0;
}
