package haltpoint;

import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.Tree;
import com.sun.source.util.SourcePositions;

/** Rewrites the text of a tree from left to right. What is not skipped is copied. */
final class Splice {
    private final String text;
    private final CompilationUnitTree unit;
    private final SourcePositions positions;
    private final StringBuilder out = new StringBuilder();
    private final int end;
    private int at;

    Splice(String text, CompilationUnitTree unit, SourcePositions positions, Tree whole) {
        this.text = text;
        this.unit = unit;
        this.positions = positions;
        this.at = start(whole);
        this.end = end(whole);
    }

    int start(Tree tree) {
        return (int) positions.getStartPosition(unit, tree);
    }

    /** Negative for a tree that the compiler made up. */
    int end(Tree tree) {
        return (int) positions.getEndPosition(unit, tree);
    }

    /** The position just after the next `sign` from `from` on. */
    int after(char sign, int from) {
        return text.indexOf(sign, from) + 1;
    }

    /** Whether the tree has been copied or skipped already, or is not in the text. */
    boolean isPast(Tree tree) {
        return end(tree) <= at;
    }

    void replace(int from, int to, String replacement) {
        out.append(text, at, Math.max(at, from)).append(replacement);
        at = Math.max(at, to);
    }

    void insert(int position, String addition) {
        replace(position, position, addition);
    }

    String result() {
        return out + text.substring(at, end);
    }
}
