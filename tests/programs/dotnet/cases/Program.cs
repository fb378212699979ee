string name = args[0]; // mark: first
await Task.Yield(); // mark: second
if (name == "missing") { var thread = new Thread(Cases.Bill); thread.Start(); thread.Join(); }
if (name == "share") await Cases.Share(9); // mark: main-share
if (name == "wait") Cases.Share(9).Wait();
if (name == "hang") await Cases.Serve(4);
if (name == "overflow") Cases.Deep();
if (name == "assert") Cases.Check(3);
if (name == "grow") Cases.Grow();
if (name == "names") Console.WriteLine(Triple(await Cases.Load(5))); // mark: main-names

static int Triple(int n)
{ // mark: triple-open
    return n * 3; // mark: triple
} // mark: triple-close

static class Cases
{
    static int Rate(Dictionary<string, int> rates, string zone)
    {
        return rates[zone]; // mark: rate
    }

    static int Postage(string zone, int grams)
    {
        return Rate(new() { ["home"] = 2 }, zone + "-air") * grams; // mark: postage
    }

    public static void Bill() => Postage("far", 30); // mark: bill

    static int Split(int total, int ways) => total / ways; // mark: split

    public static async Task Share(int total)
    {
        await Task.Yield();
        Split(total, total - 9); // mark: share
    }

    static async Task Feed(SemaphoreSlim ready, int batch)
    {
        await Task.Yield();
        if (batch > 1) throw new InvalidOperationException("no such batch"); // mark: feed
        ready.Release();
    }

    public static async Task Serve(int batch)
    {
        var ready = new SemaphoreSlim(0);
        _ = Feed(ready, batch);
        await ready.WaitAsync(); // mark: serve
    }

    static int Sink(int depth) => Sink(depth + 1) + 1; // mark: sink

    public static void Deep() { var thread = new Thread(() => Sink(0), 1 << 19); thread.Start(); thread.Join(); }

    public static void Check(int slot)
    {
        System.Diagnostics.Debug.Assert(slot < 3, "no such slot"); // mark: assert
    }

    public static void Grow()
    {
        var seen = new List<int>();
        var ages = new Dictionary<string, int>();
        for (int i = 0; i < 3; i++)
        {
            ages["k" + i] = seen.Count; // mark: grow
            seen.Add(i * 10);
        }
    }

    public static async Task<int> Load(int id)
    { // mark: load-open
        int twice = id * 2; // mark: load-twice
        await Task.Delay(20); // mark: load-await
        return twice + 1; // mark: load-return
    } // mark: load-close
}
