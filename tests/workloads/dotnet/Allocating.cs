// Usage: Allocating objects|large|faults ROUNDS. Heavy() has three times the bytes or page faults of
// Light(). It prints READY, and begins after a line of input. Then it prints the bytes that the
// runtime says it allocated.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static class Allocating
{
    static volatile object sink;
    static readonly Random random = new Random(1);
    static string mode;

    static unsafe void Act(int units, int size)
    {
        if (mode == "faults")
        {
            byte* pages = (byte*)Marshal.AllocHGlobal(units * 409600);
            for (int at = 0; at < units * 409600; at += 4096)
                pages[at] = 1;
        }
        else if (mode == "large")
        {
            sink = new byte[units * 100_000];
        }
        else
        {
            for (int i = units * (50_000 + random.Next(100_000)) / size; i > 0; i--)
                sink = new byte[size - 24];
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void Heavy() => Act(3, 1024);

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void Light() => Act(1, 64);

    static void Main(string[] arguments)
    {
        mode = arguments[0];
        Console.WriteLine("READY");
        Console.ReadLine();
        long bytes = GC.GetAllocatedBytesForCurrentThread();
        for (int round = int.Parse(arguments[1]); round > 0; round--)
        {
            Heavy();
            Light();
        }
        Console.WriteLine($"DONE {GC.GetAllocatedBytesForCurrentThread() - bytes}");
        Console.ReadLine();
    }
}
