// libstdc++ fills its locale's caches without a lock, partly in inlined code.
// expect: clean
#include <sstream>

#include "pair.h"

static void *first(void *unused) {
    std::ostringstream out;
    out << 1.5 << std::endl;
    out.narrow('a', 0);
    return unused;
}

int main(void) {
    run_pair(first, first);
}
