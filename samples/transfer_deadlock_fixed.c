// Every transfer locks the account with the lower number first, so no cycle can form.
// expect: clean
#include <pthread.h>

struct account {
    int number;
    int balance;
    pthread_mutex_t lock;
};

static struct account savings = {1, 100, PTHREAD_MUTEX_INITIALIZER};
static struct account current = {2, 100, PTHREAD_MUTEX_INITIALIZER};

static void transfer(struct account *from, struct account *to, int amount) {
    pthread_mutex_lock(from->number < to->number ? &from->lock : &to->lock);
    pthread_mutex_lock(from->number < to->number ? &to->lock : &from->lock);
    from->balance -= amount;
    to->balance += amount;
    pthread_mutex_unlock(&to->lock);
    pthread_mutex_unlock(&from->lock);
}

static void *save(void *unused) {
    transfer(&current, &savings, 30);
    return unused;
}

int main(void) {
    pthread_t saver;
    pthread_create(&saver, NULL, save, NULL);
    transfer(&savings, &current, 10);
    pthread_join(saver, NULL);
    return savings.balance != 120;
}
