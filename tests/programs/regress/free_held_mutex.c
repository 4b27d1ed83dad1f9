// One object is freed with its mutex held, which is a note, and another after the unlock.
// expect: clean
#include <pthread.h>
#include <stdlib.h>

struct object {
    long references;
    pthread_mutex_t lock;
};

static struct object *new_locked(void) {
    struct object *object = malloc(sizeof *object);
    pthread_mutex_init(&object->lock, NULL);
    pthread_mutex_lock(&object->lock);
    return object;
}

static void *drop_held(void *arg) {
    free(new_locked());
    return arg;
}

int main(void) {
    pthread_t t;
    pthread_create(&t, NULL, drop_held, NULL);
    struct object *object = new_locked();
    pthread_mutex_unlock(&object->lock);
    free(object);
    return pthread_join(t, NULL);
}
