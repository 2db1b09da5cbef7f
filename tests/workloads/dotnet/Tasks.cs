// A thread takes each task's name: taskA() runs only under PREFIX and "task-A", and taskB() under
// "task-B". Another thread keeps one long name.
//
// Arguments: PREFIX, then "self" or "other" for the thread that renames. Output: "READY".
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

public static class Tasks
{
    static volatile object garbage;

    static void Work(int busyMs, int idleMs)
    {
        for (var watch = Stopwatch.StartNew(); watch.ElapsedMilliseconds < busyMs;)
            garbage = new byte[64];
        Thread.Sleep(idleMs);
    }

    [MethodImpl(NoInlining | NoOptimization)] static void taskA() => Work(38, 12);
    [MethodImpl(NoInlining | NoOptimization)] static void taskB() => Work(38, 12);
    [MethodImpl(NoInlining | NoOptimization)] static void steady() { for (; ; ) Work(5, 20); }

    public static void Main(string[] arguments)
    {
        new Thread(steady) { Name = "a steady thread with a long name" }.Start();
        SemaphoreSlim begin = new(0), end = new(0);
        string NameOf(int task) => arguments[0] + (task % 2 == 0 ? "task-A" : "task-B");
        var worker = new Thread(() =>
        {
            for (int i = 0; ; i++)
            {
                begin.Wait();
                if (arguments[1] == "self") Thread.CurrentThread.Name = NameOf(i);
                if (i % 2 == 0) taskA(); else taskB();
                end.Release();
            }
        });
        worker.Start();
        for (int i = 0; ; i++)
        {
            if (arguments[1] == "other") worker.Name = NameOf(i);
            begin.Release();
            end.Wait();
            if (i == 4) Console.WriteLine("READY");
        }
    }
}
