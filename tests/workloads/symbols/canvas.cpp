#include "shapes.hpp"

long geometry::Canvas::paint(long count)
{
    volatile long scale = count;
    auto stretch = [&](long side) __attribute__((always_inline)) { return side * scale + scale; };
    auto shrink = [&](long side) __attribute__((noinline)) { return side / scale; };
    Box boxes[] = {{stretch(count), shrink(count)}, {1, 2}};
    return total(boxes, count & 1);
}
