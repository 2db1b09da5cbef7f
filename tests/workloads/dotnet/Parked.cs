// The thread "parked" sleeps under frames of every kind: generic, nested, emitted, precompiled, an
// iterator and an async method. It passes the tag "parked" for Truth.cs as it wakes.
//
// Output: "READY".
using System;
using System.Collections.Generic;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Parked;

static class Shelf<T>
{
    public static class Slot
    {
        [MethodImpl(NoInlining)]
        public static void Rest<U>(T[,] grid, ref U mark, List<T> list)
        {
            for (Console.WriteLine("READY"); ; ) { Truth.At("parked"); Thread.Sleep(1000); }
        }
    }
}

public static class Program
{
    static IEnumerable<int> Items()
    {
        double mark = 0;
        Shelf<int>.Slot.Rest(null, ref mark, null);
        yield return 1;
    }

    public static void Iterate()
    {
        foreach (int item in Items()) { }
    }

    static async Task Emit()
    {
        await Task.CompletedTask;
        var method = new DynamicMethod("Emitted", null, null);
        var code = method.GetILGenerator();
        code.BeginExceptionBlock();
        code.Emit(OpCodes.Call, typeof(Program).GetMethod(nameof(Iterate)));
        code.BeginFinallyBlock();
        code.EndExceptionBlock();
        code.Emit(OpCodes.Ret);
        method.CreateDelegate<Action>()();
    }

    static void Main()
    {
        Truth.Listen();
        new Thread(() => Emit().Wait()) { Name = "parked" }.Start();
    }
}
