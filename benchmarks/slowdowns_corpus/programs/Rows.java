import org.jsoup.Jsoup;
import org.jsoup.nodes.Element;

/** Walks the rows of a long table. */
public class Rows {
    public static void main(String[] args) {
        Element row = Jsoup.parse("<table>" + "<tr><td>1</td></tr>".repeat(12000)).select("tr").first();
        int total = 0;
        for (; row != null; row = row.nextElementSibling()) {
            total += Integer.parseInt(row.text());
        }
        System.out.println("done " + total);
    }
}
