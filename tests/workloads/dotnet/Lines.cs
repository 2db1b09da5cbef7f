// Code whose lines are hard to tell.
//
//   dotnet Lines.dll inlined     Price, once it is warm, is nearly all calls that were inlined
//   dotnet Lines.dll rewritten   rewriter.c puts more IL in front of Handle's
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Text.RegularExpressions;

static class Lines
{
    static ulong sink;

    static List<string> Price() => Enumerable.Range(0, 3).Select(i => "n" + i) // one statement
        .Where(name => Regex.IsMatch(name, "n[0-9]+5")).OrderBy(name => name).ToList();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Cheap() => sink++;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Hot()
    {
        for (int i = 0; i < 100000; i++) sink = sink * 31 + (sink >> 7);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Handle()
    {
        Hot(); // all of the time
        Cheap();
        Cheap();
        Cheap();
        Cheap();
        Cheap();
        Cheap();
    }

    static void Main(string[] args)
    {
        Console.WriteLine("READY");
        while (args[0] == "inlined") Price();
        for (; ; ) Handle(); // which is not rewritten
    }
}
