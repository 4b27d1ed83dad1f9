// Each thread keeps its own rounding mode, exception flags and 80-bit precision across lock calls.
// expect: clean
// flags: -frounding-math -lm
#include <fenv.h>
#include <float.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    long double extended;
    double plain;
} thirds[4];

static void *divide(void *arg) {
    intptr_t id = (intptr_t)arg;
    volatile long double one = 1, extended;
    volatile double unit = 1, plain;
    CHECK(fegetround() == modes[id]); // inherited from the creator
    for (int i = 0; i < 2000; i++) {
        feclearexcept(FE_ALL_EXCEPT);
        pthread_mutex_lock(&lock);
        CHECK(fetestexcept(FE_ALL_EXCEPT) == 0);
        thirds[id].extended = extended = one / 3;
        thirds[id].plain = plain = unit / 3;
        pthread_mutex_unlock(&lock);
        CHECK(fetestexcept(FE_ALL_EXCEPT) == FE_INEXACT && fegetround() == modes[id]);
        CHECK(one + LDBL_EPSILON > one);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[4];
    for (intptr_t i = 0; i < 4; i++) {
        CHECK(fesetround(modes[i]) == 0);
        CHECK(pthread_create(&threads[i], NULL, divide, (void *)i) == 0);
    }
    fesetround(FE_TONEAREST);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 4; i++)
        printf("%La %a\n", thirds[i].extended, thirds[i].plain);
    CHECK(thirds[1].extended - thirds[2].extended == 0x1p-65L);
    CHECK(thirds[1].plain - thirds[2].plain == 0x1p-54);
    CHECK(thirds[0].extended == thirds[1].extended && thirds[0].plain == thirds[2].plain);
    CHECK(thirds[3].extended == thirds[2].extended && thirds[3].plain == thirds[2].plain);
    return 0;
}
