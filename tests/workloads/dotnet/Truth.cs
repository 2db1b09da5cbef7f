// The runtime's own view of a stack, for tests to compare with. It is compiled into each program.
//
// After Listen(), a line on standard input names a tag, and the next thread to pass At(tag) prints
// "FRAME <line> <type>::<method>" for each of its frames, leaf first, and then "END". These are the
// frames of Environment.StackTrace, with those that its text leaves out.
using System;
using System.Diagnostics;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Text;
using System.Threading;

static class Truth
{
    static object wanted;

    public static void Listen() => new Thread(() =>
    {
        while (Console.ReadLine() is string tag) Volatile.Write(ref wanted, string.Intern(tag));
    }) { Name = "truth", IsBackground = true }.Start();

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static void At(string tag)
    {
        if (Volatile.Read(ref wanted) == (object)tag) Print();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Print()
    {
        if (Interlocked.Exchange(ref wanted, null) == null) return;
        var text = new StringBuilder();
        foreach (var frame in new StackTrace(true).GetFrames())
        {
            var method = frame.GetMethod();
            // A P/Invoke declaration has no code, though the runtime lists it.
            if (method.DeclaringType == typeof(Truth) || method.Attributes.HasFlag(MethodAttributes.PinvokeImpl))
                continue;
            string type = method.DeclaringType?.FullName ?? "dynamicClass";
            text.Append($"FRAME {frame.GetFileLineNumber()} {type}::{method.Name}\n");
        }
        Console.WriteLine(text.Append("END"));
    }
}
