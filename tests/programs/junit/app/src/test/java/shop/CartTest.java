package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import org.junit.jupiter.api.Disabled;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CartTest {
    @Test
    void refusesText() {
        assertThrows(NumberFormatException.class, () -> Integer.parseInt("many"));
    }

    @Test
    @Disabled
    void ships() {}

    @ParameterizedTest
    @ValueSource(ints = {9, 10, 11})
    void bulk(int count) {
        int total = Prices.total(2, count);
        assertEquals(count < 10 ? 2 * count : 2 * count - 2, total); // mark: bulk
    }

    @Nested
    class Empty {
        @Test
        void averages() {
            int count = 0;
            assertEquals(0, Prices.total(2, count) / count); // mark: averages
        }
    }
}
