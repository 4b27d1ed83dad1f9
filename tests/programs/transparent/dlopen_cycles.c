// Libm and libz are loaded and unloaded in turn, so that different code reuses the same addresses.
// expect: clean
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

static void use_libm(void) {
    void *library = dlopen("libm.so.6", RTLD_LAZY);
    CHECK(library);
    double (*power)(double, double) = dlsym(library, "pow"),
                            (*down)(double) = dlsym(library, "floor");
    CHECK(power && down && power(2, 10) == 1024 && down(-2.5) == -3);
    CHECK(dlerror() == NULL && !dlsym(library, "no_such_symbol") && dlerror() != NULL);
    CHECK(dlclose(library) == 0);
}

static void use_libz(void) {
    void *library = dlopen("libz.so.1", RTLD_NOW);
    CHECK(library);
    unsigned long (*crc)(unsigned long, const void *, unsigned) = dlsym(library, "crc32");
    int (*pack)(void *, unsigned long *, const void *, unsigned long) = dlsym(library, "compress");
    int (*unpack)(void *, unsigned long *, const void *, unsigned long) =
        dlsym(library, "uncompress");
    char text[200] = "to be or not to be", packed[300], back[200];
    unsigned long packed_size = sizeof packed, back_size = sizeof back;
    CHECK(crc && pack && unpack && crc(0, "123456789", 9) == 0xcbf43926);
    CHECK(pack(packed, &packed_size, text, sizeof text) == 0);
    CHECK(unpack(back, &back_size, packed, packed_size) == 0 && !memcmp(text, back, sizeof text));
    CHECK(dlclose(library) == 0);
}

static void *cycle(void *arg) {
    for (int i = 0; i < 20; i++) {
        use_libm();
        use_libz();
    }
    return arg;
}

int main(void) {
    cycle(NULL);
    CHECK(dlopen("libz.so.1", RTLD_NOW | RTLD_NOLOAD) == NULL);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, cycle, NULL) == 0);
    cycle(NULL);
    pthread_join(thread, NULL);
    puts("120 loads and unloads");
    return 0;
}
