class Node {
    public int value;
    public Node next { get; set; }
    public int loud { get { Console.WriteLine("the getter ran"); return 1; } }
}

static class Program {
    static readonly object accounts = new(), journal = new();

    static int second(Node node) {
        int bonus = 7;
        return node.next.value + node.loud + bonus; // mark: nil
    }

    static void search(int low, int high) {
        long tries = 0;
        while (low < high) {
            low = (low + high) / 2;
            tries += 1;
        }
    }

    static void post(ManualResetEventSlim ready) {
        lock (journal) {
            ready.Set();
            lock (accounts) { }
        }
    }

    static void deadlock() {
        var ready = new ManualResetEventSlim();
        lock (accounts) {
            new Thread(() => post(ready)).Start();
            ready.Wait();
            lock (journal) { }
        }
    }

    static void Main(string[] args) {
        switch (args[0]) {
            case "nil": second(new Node { value = 5 }); break;
            case "caught": try { second(null); } catch (NullReferenceException) { } break;
            case "spin": search(3, 4); break;
            case "input": Console.ReadLine(); break;
            case "deadlock": deadlock(); break;
        }
    }
}
