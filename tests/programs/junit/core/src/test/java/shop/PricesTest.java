package shop;

import static org.junit.Assert.assertEquals;

import java.util.List;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;

@RunWith(Parameterized.class)
public class PricesTest {
    @Parameterized.Parameter
    public int count;

    @Parameterized.Parameters
    public static List<Integer> counts() {
        return List.of(1, Integer.getInteger("count", 2));
    }

    @Test
    public void multiplies() {
        int total = Prices.total(5, count);
        assertEquals(5 * count, total); // mark: multiplies
    }
}
