/* A 32-bit program that needs no C library. */
void works(void)
{
    for (;;)
        continue;
}

void _start(void)
{
    __asm__ volatile("int $0x80" : : "a"(4), "b"(1), "c"("READY\n"), "d"(6) : "memory");
    works();
}
