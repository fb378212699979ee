import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;

public class Main {
    static void answer(int number) {
        int doubled = number * 2; // mark: answer
        System.out.println(doubled);
    }

    public static void main(String[] args) throws IOException {
        System.out.println((args.length > 0 ? args[0] : "") + " " + System.getenv("WORD"));
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            answer(Integer.parseInt(line.trim()));
        }
    }
}
