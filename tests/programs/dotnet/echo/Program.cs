static class Program {
    static void answer(int number) {
        int doubled = number * 2; // mark: answer
        Console.WriteLine(doubled);
    }

    static void Main(string[] args) {
        Console.WriteLine($"{args.FirstOrDefault()} {Environment.GetEnvironmentVariable("WORD")}");
        while (int.TryParse(Console.ReadLine(), out int number)) {
            answer(number);
        }
    }
}
