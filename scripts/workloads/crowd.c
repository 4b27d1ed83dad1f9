/* Short critical sections among many threads. */
#define THREADS 128
#include "sections.c"
