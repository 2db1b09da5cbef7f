// Prints the return addresses of four calls, whose functions have the names that C++ gives.
#include <cstdio>
#include <execinfo.h>
#include <utility>

namespace db
{
template <class T> struct Table {
    int read(std::pair<T, const char *> key) const
    {
        void *returns[4];
        int count = backtrace(returns, 4); // the first call
        for (int i = 0; i < count; i++)
            printf("%p\n", returns[i]);
        return key.first;
    }
};

int find(int key, const char *name)
{
    return Table<int>().read({key, name}) + 1; // the second call
}
} // namespace db

extern "C" int serve(int key)
{
    return db::find(key, "x") * 3; // the third call
}

int main()
{
    printf("%p\n", reinterpret_cast<void *>(serve));
    return serve(1) == 0; // the fourth call
}
