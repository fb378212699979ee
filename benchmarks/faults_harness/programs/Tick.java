import java.io.File;

public class Tick {
    public static void main(String[] args) throws InterruptedException {
        File gate = new File(args[0]);
        String line = "x".repeat(4000);
        System.out.println("ready");
        for (int count = 0; ; count++) {
            if (gate.exists()) {
                System.out.println("through"); // mark: gate
            }
            if (args[1].equals("flood")) {
                System.out.println(line);
            } else {
                Thread.sleep(20);
            }
        }
    }
}
