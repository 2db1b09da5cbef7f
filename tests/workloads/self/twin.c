/* A library whose one function has the name that it is built with. */
#ifndef NAME
#define NAME twin
#endif

int NAME(int (*callback)(void));

int NAME(int (*callback)(void))
{
    return callback() + 1;
}
