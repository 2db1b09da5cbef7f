// For the clients of a symbolizer. It spins in an inlined call and keeps a large block. Given an
// argument, it then reads a block that it has freed.
#include <cstdlib>
#include <ctime>

long grand_total[4];
static int calls = 1;

namespace shop {

struct Till {
    volatile long sum = 0;
    __attribute__((always_inline)) void add(long count)
    {
        for (long i = 0; i < count; i++) sum += i; // HOT
    }
    __attribute__((noinline)) char *stock(long size);
    __attribute__((noinline)) void run();
};

char *Till::stock(long size)
{
    char *block = static_cast<char *>(malloc(size)); // ALLOCATES
    return block + (sum & 0);
}

void Till::run()
{
    while (clock() < CLOCKS_PER_SEC / 8)
        add(1000000);
    grand_total[calls++] = sum;
}

} // namespace shop

int main(int count, char **)
{
    shop::Till till;
    char *volatile block = till.stock(8 << 20);
    if (count > 1) {
        free(block);
        return *block; // READS
    }
    till.run();
    return 0;
}
