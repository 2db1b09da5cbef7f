// A library for Edges.cs to load. It is built twice, with and without ODD, to the same layout: only
// the names and the action that is called differ.
using System;
using System.Runtime.CompilerServices;

#if ODD
public static class Odds
#else
public static class Even
#endif
{
    public static int Calls;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Run(Action even, Action odd)
    {
#if ODD
        odd();
#else
        even();
#endif
        Calls++;
    }
}
