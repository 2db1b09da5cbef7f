// With canvas.cpp: methods, a template, a lambda and functions that have no linkage name.
#include "shapes.hpp"

namespace geometry {
namespace {

struct Ruler {
    volatile long step;
    __attribute__((always_inline)) long measure(long length)
    {
        return length / step + step;
    }
};

} // namespace
} // namespace geometry

int main(int count, char **)
{
    geometry::Box boxes[] = {{count, 2}, {3, count}};
    geometry::Ruler ruler{count};
    return static_cast<int>(ruler.measure(geometry::total(boxes, count & 1)) +
                            geometry::Canvas().paint(count));
}
