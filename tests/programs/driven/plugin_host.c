// Loads a library with RTLD_DEEPBIND and calls it from two threads. Given a second argument, the
// callback races.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>

static long (*plugin_call)(void (*)(void));
static int racy;
long callbacks;

static void callback(void) {
    if (racy)
        callbacks++;
}

static void *use_plugin(void *unused) {
    plugin_call(callback);
    return unused;
}

int main(int argc, char **argv) {
    racy = argc > 2;
    plugin_call = dlsym(dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND), "plugin_call");
    pthread_t other;
    pthread_create(&other, NULL, use_plugin, NULL);
    use_plugin(NULL);
    return pthread_join(other, NULL);
}
