/* An extension that Ruby calls, and that calls Ruby's C methods and Ruby code in turn. */
#include <ruby.h>

static __attribute__((noinline)) VALUE call_back(VALUE array)
{
    volatile VALUE result = rb_funcall(array, rb_intern("sort"), 0);
    return result;
}

static VALUE enter(VALUE self, VALUE array)
{
    volatile VALUE result = call_back(array);
    return result;
}

static __attribute__((noinline)) void burn(void)
{
    for (volatile long i = 0; i < 100000000; i++)
        continue;
}

static VALUE work(VALUE self)
{
    burn();
    return INT2FIX(0);
}

void Init_extension(void)
{
    VALUE module = rb_define_module("Extension");
    rb_define_singleton_method(module, "enter", enter, 1);
    rb_define_singleton_method(module, "work", work, 0);
}
