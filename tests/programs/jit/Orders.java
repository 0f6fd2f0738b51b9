// Spends its time in a function of its own, and in the standard library under another.
import java.util.HashMap;

public class Orders {
    static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static int tally() {
        HashMap<Integer, Integer> counts = new HashMap<>();
        for (int i = 0; i < 100000; i++) counts.put(i % 5000, i);
        return counts.size();
    }

    public static void main(String[] arguments) {
        long sum = 0;
        for (int round = 0; round < 100; round++) sum += fibonacci(30) + tally();
        System.out.println(ProcessHandle.current().pid() + " " + sum);
    }
}
