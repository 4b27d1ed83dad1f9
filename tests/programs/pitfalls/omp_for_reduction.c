// One OpenMP loop fills an array and a second sums it in reverse with a reduction, ordered by the
// implicit barriers.
// expect: clean
// flags: -fopenmp
#include <assert.h>

#define N 1000

long values[N];

int main(void) {
    long sum = 0;
#pragma omp parallel for num_threads(3)
    for (int i = 0; i < N; i++)
        values[i] = i;
#pragma omp parallel for num_threads(3) reduction(+ : sum)
    for (int i = 0; i < N; i++)
        sum += values[N - 1 - i];
    assert(sum == 499500);
    return 0;
}
