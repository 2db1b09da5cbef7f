// Async methods that stay pending, and one that runs for ever after its first await.
using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

static class Awaits
{
    static readonly TaskCompletionSource Never = new();
    static readonly List<object> Kept = new();
    static volatile bool spinning;

    static async Task Sleep() => await Task.Delay(1 << 30);
    static async ValueTask<int> Query() { await Never.Task; return 1; }
    static async Task Load<T>() => await Query();
    static async Task Both() => await Task.WhenAll(Sleep(), Load<int>());
    static async Task Request() => await Both();

    static async Task Finish(Task signal) => await signal;

    static async Task Spin()
    {
        await Task.Delay(100);
        for (spinning = true; spinning;) { }
    }

    static async Task Validate() => await Spin();
    static async Task Handle() => await Validate();

    static void Main()
    {
        var signal = new TaskCompletionSource();
        for (int i = 0; i < 3; i++)
        {
            Kept.Add(Request());
            Kept.Add(Finish(signal.Task));
            for (int j = 0; j < 1000; j++) GC.KeepAlive(new byte[100]);
            // Each of these leaves stale copies of the boxes behind.
            GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        }
        signal.SetResult();
        Kept.Add(Handle());
        while (!spinning) Thread.Sleep(10);
        Console.WriteLine("READY");
        Thread.Sleep(Timeout.Infinite);
    }
}
