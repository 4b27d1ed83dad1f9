// An OpenMP loop adds into a shared sum with no reduction clause, so the two team members race on
// it.
// expect: race
// flags: -fopenmp
#define N 1000

double weights[N];
double sum;

__attribute__((noinline)) void accumulate(double weight) {
    sum += weight; // RACE
}

int main(void) {
    for (int i = 0; i < N; i++)
        weights[i] = i * 0.25;
#pragma omp parallel for num_threads(2) schedule(static)
    for (int i = 0; i < N; i++)
        accumulate(weights[i]);
    return 0;
}
