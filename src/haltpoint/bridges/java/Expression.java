package haltpoint;

import com.sun.source.tree.*;
import com.sun.source.util.JavacTask;
import com.sun.source.util.SourcePositions;
import com.sun.source.util.TreeScanner;
import com.sun.source.util.Trees;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.net.URI;
import java.util.List;
import java.util.Locale;
import javax.tools.*;

/** A parsed expression. Positions in its tree count within `unit`, whose text is `text`. */
record Expression(ExpressionTree tree, boolean needsCompiler, String text, CompilationUnitTree unit,
    SourcePositions positions) {

    private static final String BEFORE = "class E { Object e = (\n";
    private static final Recent<String, Expression> PARSED = new Recent<>(256);

    static Expression parse(String source) {
        Expression known = PARSED.get(source);
        if (known == null) {
            known = parseAnew(source.strip().replaceFirst(";+$", ""));
            PARSED.put(source, known);
        }
        return known;
    }

    static JavaCompiler compiler() {
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        if (compiler == null) {
            throw new EvaluationError("This Java has no compiler, which expressions need. Set JAVA_HOME to a JDK.");
        }
        return compiler;
    }

    static JavaFileObject sourceFile(String className, String text) {
        return new SimpleJavaFileObject(URI.create("string:///" + className + ".java"), JavaFileObject.Kind.SOURCE) {
            @Override
            public CharSequence getCharContent(boolean ignoreEncodingErrors) {
                return text;
            }
        };
    }

    static Diagnostic<?> firstError(DiagnosticCollector<JavaFileObject> diagnostics) {
        return diagnostics.getDiagnostics().stream().filter(each -> each.getKind() == Diagnostic.Kind.ERROR)
            .findFirst().orElse(null);
    }

    private static Expression parseAnew(String source) {
        String text = BEFORE + source + "\n); }";
        DiagnosticCollector<JavaFileObject> diagnostics = new DiagnosticCollector<>();
        JavacTask task = (JavacTask) compiler().getTask(Writer.nullWriter(), null, diagnostics, List.of("-proc:none"),
            null, List.of(sourceFile("E", text)));
        CompilationUnitTree unit;
        try {
            unit = task.parse().iterator().next();
        } catch (IOException impossible) {
            throw new UncheckedIOException(impossible);
        }
        Diagnostic<?> error = firstError(diagnostics);
        if (error != null) {
            throw new EvaluationError(syntaxError(source, error));
        }
        List<? extends Tree> members = ((ClassTree) unit.getTypeDecls().get(0)).getMembers();
        if (unit.getTypeDecls().size() > 1 || members.size() > 1
            || !(((VariableTree) members.get(0)).getInitializer() instanceof ParenthesizedTree whole)) {
            throw new EvaluationError("Not a Java expression: its brackets do not match.");
        }
        boolean needsCompiler = Boolean.TRUE.equals(new BeyondInterpreter().scan(whole, null));
        return new Expression(whole.getExpression(), needsCompiler, text, unit,
            Trees.instance(task).getSourcePositions());
    }

    private static String syntaxError(String source, Diagnostic<?> error) {
        int at = (int) Math.max(0, error.getPosition() - BEFORE.length());
        String place = at >= source.length() ? "at its end" : "at `" + Strings.cut(source.substring(at), 24) + "`";
        String cause = error.getMessage(Locale.ROOT).lines().findFirst().orElse("");
        String advice = "";
        if (source.matches("(?s).*'[^'\\\\]{2,}'.*")) {
            advice = " Strings take double quotes.";
        } else if (source.matches("(?s).*\\b(and|or|not)\\b.*")) {
            advice = " Write &&, || and !.";
        } else if (source.contains("=>")) {
            advice = " A lambda is written x -> x.";
        } else if (source.matches("(?s)(return|if|for|while|[\\w.<>\\[\\]]+ +\\w+ *=).*|.*;.*")) {
            advice = " Statements go in a switch: switch (0) { default -> { int n = 1; yield n; } }";
        }
        return "Not a Java expression: " + cause + " " + place + "." + advice;
    }

    private static final class BeyondInterpreter extends TreeScanner<Boolean, Void> {
        @Override
        public Boolean scan(Tree tree, Void unused) {
            boolean beyond = tree instanceof LambdaExpressionTree || tree instanceof MemberReferenceTree
                || tree instanceof SwitchExpressionTree || tree instanceof ClassTree
                || tree instanceof PatternTree && !(tree instanceof BindingPatternTree)
                || tree instanceof IntersectionTypeTree || tree instanceof AnnotatedTypeTree;
            return beyond ? Boolean.TRUE : super.scan(tree, unused);
        }

        @Override
        public Boolean reduce(Boolean one, Boolean other) {
            return Boolean.TRUE.equals(one) || Boolean.TRUE.equals(other);
        }
    }
}
