// Stacks that are hard to unwind or to name. The thread "hot-worker" runs one mode for ever.
//
//   dotnet Edges.dll MODE [ARGUMENT...]
//
//   finally   burns in a finally block that its method enters normally
//   catch     burns in a catch block, and "filter" in an exception filter
//   throw     throws and catches, with null references among the exceptions
//   frames    tail calls, a large frame, stackalloc, interface calls and write barriers
//   collect   allocates while another thread forces collections, which hijack return addresses
//   spelling  an iterator, an async lambda and generics within each other
//   builder   a type made by AssemblyBuilder
//   bytes     PLUGIN...: an assembly loaded from memory
//   plugin    PLUGIN...: one assembly in a collectible context, which stays
//   unload    PLUGIN...: each assembly in turn, loaded, run and unloaded
//   churn     dynamic methods made, run and freed. DynamicN calls Even or Odd, as N is
//   callback  ASSEMBLY: called back by the test platform's utilities, precompiled and with a PDB
//
// Output: "READY <pid>". Work.Burn has the tag "burn" for Truth.cs.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Threading;
using System.Threading.Tasks;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Edges;

public static class Work
{
    public static ulong Sink;

    [MethodImpl(NoInlining)]
    public static void Burn(int rounds)
    {
        Truth.At("burn");
        for (int i = 0; i < rounds; i++) Sink = Sink * 31 + 7;
    }

    [MethodImpl(NoInlining)]
    public static void Even() { Burn(3_000_000); Sink++; }

    [MethodImpl(NoInlining)]
    public static void Odd() { Burn(3_000_000); Sink++; }
}

static class Funclets
{
    [MethodImpl(NoInlining)]
    static void Fail(bool really) { if (really) throw new InvalidOperationException(); }

    [MethodImpl(NoInlining)]
    static int Length(string text) => text.Length;

    [MethodImpl(NoInlining)]
    static bool Accept() { Work.Burn(5_000_000); return true; }

    // Without optimization the block is called, not copied into its method.
    [MethodImpl(NoInlining | NoOptimization)]
    public static void Finally()
    {
        try { Fail(false); }
        finally { Work.Burn(100_000); }
    }

    [MethodImpl(NoInlining)]
    public static void Catch()
    {
        try { Fail(true); }
        catch (InvalidOperationException) { Work.Burn(5_000_000); }
    }

    [MethodImpl(NoInlining)]
    public static void Filter()
    {
        try { Fail(true); }
        catch (Exception) when (Accept()) { }
    }

    [MethodImpl(NoInlining)]
    public static void Throw()
    {
        Work.Burn(1);
        try { Fail(true); }
        catch (InvalidOperationException) { }
        try { Length(null); }
        catch (NullReferenceException) { }
    }
}

interface IShape { int Sides(int n); }
class Shape<T> : IShape { [MethodImpl(NoInlining)] public int Sides(int n) => n + 1; }

static unsafe class Frames
{
    struct Large { public fixed long Items[2000]; }

    static readonly IShape[] Shapes = { new Shape<int>(), new Shape<long>(), new Shape<byte>(), new Shape<string>() };
    static readonly object[] Slots = new object[64];

    [MethodImpl(NoInlining)]
    static int Leaf(int n) => n * 3;

    [MethodImpl(NoInlining)]
    static int Tail(int n) => Leaf(Leaf(n) + Leaf(n + 1) + n);

    [MethodImpl(NoInlining)]
    static int VirtualTail(IShape shape, int n) => shape.Sides(Leaf(n) + n);

    [MethodImpl(NoInlining), SkipLocalsInit]
    static int Probed(int n)
    {
        Large large;
        large.Items[n & 1023] = n;
        return Leaf((int)large.Items[n & 1023]) + 1;
    }

    [MethodImpl(NoInlining)]
    static int Allocated(int n)
    {
        int* items = stackalloc int[1 + (n & 63)];
        return Leaf(items[0]) + 1;
    }

    [MethodImpl(NoInlining)]
    public static void Run()
    {
        Work.Burn(1);
        for (int n = 0; n < 100; n++)
        {
            Work.Sink += (ulong)(Tail(n) + VirtualTail(Shapes[n & 3], n) + Probed(n) + Allocated(n));
            Slots[n & 63] = new int[2];
        }
    }
}

struct Pair<TFirst, TSecond> { }

class Outer<TOuter>
{
    public class Inner<TInner>
    {
        [MethodImpl(NoInlining)]
        public static IEnumerable<int> Items<TItem>()
        {
            Func<Task> later = async () => { await Task.CompletedTask; Deepest<Pair<string, byte>, object>(); };
            later();
            yield return 1;
        }

        [MethodImpl(NoInlining)]
        static void Deepest<TValue, TShared>() { Work.Burn(1_000_000); Work.Sink++; }
    }
}

static class Generated
{
    public static Action Build()
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Built"), AssemblyBuilderAccess.Run);
        var type = assembly.DefineDynamicModule("Built").DefineType("Made.Proxy", TypeAttributes.Public);
        Call(type.DefineMethod("Forward", MethodAttributes.Public | MethodAttributes.Static).GetILGenerator(), "Even");
        return type.CreateType().GetMethod("Forward").CreateDelegate<Action>();
    }

    // The second call keeps the first from being a tail call.
    static void Call(ILGenerator il, string name)
    {
        il.Emit(OpCodes.Call, typeof(Work).GetMethod(name));
        il.Emit(OpCodes.Call, typeof(Thread).GetMethod("MemoryBarrier"));
        il.Emit(OpCodes.Ret);
    }

    public static Action Make(int number)
    {
        var method = new DynamicMethod($"Dynamic{number}", null, null);
        Call(method.GetILGenerator(), number % 2 == 0 ? "Even" : "Odd");
        return method.CreateDelegate<Action>();
    }

    [MethodImpl(NoInlining)]
    public static void RunDynamic(int number) { Make(number)(); Work.Sink++; }

    // A plugin's Run calls the first action if it is the even plugin, and else the second.
    public static Action Entry(Assembly assembly)
    {
        var run = assembly.GetExportedTypes()[0].GetMethod("Run").CreateDelegate<Action<Action, Action>>();
        return () => run(Work.Even, Work.Odd);
    }

    [MethodImpl(NoInlining)]
    public static void RunAndUnload(string path)
    {
        var context = new AssemblyLoadContext(null, isCollectible: true);
        Entry(context.LoadFromAssemblyPath(path))();
        context.Unload();
    }

    public static void Collect()
    {
        for (int i = 0; i < 3; i++) { GC.Collect(); GC.WaitForPendingFinalizers(); }
    }
}

static class Program
{
    static Action Choose(string mode, string[] paths)
    {
        var random = new Random(1);
        int number = 0;
        switch (mode)
        {
        case "finally": return Funclets.Finally;
        case "catch": return Funclets.Catch;
        case "filter": return Funclets.Filter;
        case "throw": return Funclets.Throw;
        case "frames": return Frames.Run;
        case "collect":
            new Thread(() => { for (; ; Thread.Sleep(1)) GC.Collect(0); }) { IsBackground = true }.Start();
            return Frames.Run;
        case "spelling": return () => { foreach (int item in Outer<int>.Inner<string>.Items<double>()) { } };
        case "builder": return Generated.Build();
        case "bytes": return Generated.Entry(Assembly.Load(File.ReadAllBytes(paths[0])));
        case "plugin":
            var context = new AssemblyLoadContext(null, isCollectible: true);
            kept = context;
            return Generated.Entry(context.LoadFromAssemblyPath(paths[0]));
        case "unload": return () => { Generated.RunAndUnload(paths[random.Next(paths.Length)]); Generated.Collect(); };
        case "churn":
            kept = Generated.Make(0);
            return () => { Generated.RunDynamic(number += 1 + random.Next(2)); Generated.Collect(); };
        case "callback":
            var invoke = Assembly.LoadFrom(paths[0])
                .GetType("Microsoft.VisualStudio.TestPlatform.Utilities.MulticastDelegateUtilities").GetMethods()
                .First(method => method.Name == "SafeInvoke" && method.GetParameters()[2].ParameterType == typeof(EventArgs))
                .CreateDelegate<Action<Delegate, object, EventArgs, string>>();
            EventHandler handler = (_, _) => Work.Even();
            return () => invoke(handler, paths, EventArgs.Empty, "burn");
        default: throw new ArgumentException(mode);
        }
    }

    static object kept;

    [MethodImpl(NoInlining)]
    static void HotLoop(Action step)
    {
        step();
        Console.WriteLine($"READY {Environment.ProcessId}");
        for (; ; ) step();
    }

    static void Main(string[] args)
    {
        Action step = Choose(args[0], args[1..]);
        Truth.Listen();
        new Thread(() => HotLoop(step)) { Name = "hot-worker" }.Start();
    }
}
