package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

@TestMethodOrder(MethodOrderer.MethodName.class)
class SaleTest {
    @AfterAll
    static void endSale() {
        Prices.discount = 0;
    }

    @Test
    void discounts() {
        Prices.discount = 1;
        assertEquals(3, Prices.total(2, 2));
    }

    @Test
    void fullPrice() {
        assertEquals(4, Prices.total(2, 2));
    }
}
