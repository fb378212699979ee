package haltpoint;

import com.sun.jdi.ReferenceType;
import com.sun.source.tree.*;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TreePath;
import com.sun.source.util.Trees;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.Writer;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import javax.lang.model.type.TypeKind;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaFileObject;

/** Compiles an expression into a class whose method `$run` returns its value. */
final class SnippetCompiler {
    /** `kind` is that of the expression's type. */
    record Compiled(Map<String, ByteArrayOutputStream> classes, TypeKind kind) {}

    private static final Pattern ABSENT = Pattern.compile("class file for (\\S+) not found");
    private static final Pattern UNKNOWN =
        Pattern.compile("symbol: +variable (\\w+)\\s+location: class \\S*\\$Expression");
    private static final int MOST_LOADS = 8;

    private final FrameNames names;
    private final Snippet.Home home;
    private final String className;
    private final String declarations;
    private DiagnosticCollector<JavaFileObject> diagnostics;
    private ProgramClasses classes;
    private JavacTask task;
    private String text;
    private CompilationUnitTree unit;

    /** `declarations` go from the class's type parameters to the last of its fields. */
    SnippetCompiler(FrameNames names, Snippet.Home home, String className, String declarations) {
        this.names = names;
        this.home = home;
        this.className = className;
        this.declarations = declarations;
    }

    Compiled compile(String expression) throws IOException {
        Diagnostic<?> error = analyze(expression, false, "");
        for (int loads = 0; error != null && loads < MOST_LOADS && loadedWhatWasAbsent(error); loads++) {
            error = analyze(expression, false, "");
        }
        boolean isVoid = error != null
            && error.getMessage(Locale.ROOT).contains("void cannot be converted to java.lang.Object")
            && analyze(expression, true, "") == null;
        if (error != null && !isVoid) {
            throw explained(error);
        }
        MethodTree run = ((ClassTree) unit.getTypeDecls().get(0)).getMembers().stream()
            .filter(each -> each instanceof MethodTree method && method.getName().contentEquals("$run"))
            .map(MethodTree.class::cast).findFirst().orElseThrow();
        StatementTree first = run.getBody().getStatements().get(0);
        TreePath path = TreePath.getPath(unit, isVoid ? ((ExpressionStatementTree) first).getExpression()
            : ((ReturnTree) first).getExpression());
        TypeKind kind = Trees.instance(task).getTypeMirror(path).getKind();
        Accessors accessors = new Accessors(task, text, path, classes);
        error = accessors.declarations().isEmpty()
            ? null : analyze(accessors.expression(), isVoid, accessors.declarations());
        if (error == null) {
            task.generate();
            error = Expression.firstError(diagnostics);
        }
        if (error != null) {
            throw explained(error);
        }
        return new Compiled(classes.written, kind);
    }

    /** The first error, or null. */
    private Diagnostic<?> analyze(String expression, boolean isVoid, String members) throws IOException {
        text = (home.packageName().isEmpty() ? "" : "package " + home.packageName().replaceFirst("\\.$", ";\n"))
            + "public class " + className + declarations
            + "\npublic java.lang.Object $run() throws java.lang.Throwable { "
            + (isVoid ? expression + "; return null;" : "return " + expression + ";") + " }\n" + members + "}";
        diagnostics = new DiagnosticCollector<>();
        classes = new ProgramClasses(names.invoker.vm, home.loader(), home.packageName());
        task = (JavacTask) Expression.compiler().getTask(Writer.nullWriter(), classes, diagnostics, options(), null,
            List.of(Expression.sourceFile(className, text)));
        unit = task.parse().iterator().next();
        task.analyze();
        return Expression.firstError(diagnostics);
    }

    /** The program's JVM may be older than ours. */
    private List<String> options() {
        String version = names.invoker.vm.version().replaceFirst("^1\\.", "").replaceFirst("\\D.*", "");
        String release = Integer.toString(Math.min(Integer.parseInt(version), Runtime.version().feature()));
        return List.of("-proc:none", "-implicit:none", "-nowarn", "-g:none", "-XDstringConcat=inline", "-source",
            release, "-target", release);
    }

    private boolean loadedWhatWasAbsent(Diagnostic<?> error) {
        Matcher absent = ABSENT.matcher(error.getMessage(Locale.ROOT));
        ReferenceType type = absent.find() ? names.invoker.load(absent.group(1), home.loader(), false) : null;
        return type != null && names.invoker.linked(type) != null;
    }

    private EvaluationError explained(Diagnostic<?> error) {
        String message = error.getMessage(Locale.ROOT);
        Matcher unknown = UNKNOWN.matcher(message);
        if (unknown.find()) {
            return names.unknown(unknown.group(1));
        }
        String cause = message.lines().map(line -> line.strip().replaceAll(" +", " "))
            .filter(line -> !line.contains(className)).limit(3).collect(Collectors.joining("; "))
            .replaceAll("\\b(java\\.lang|java\\.util(\\.stream|\\.function)?)\\.(?=[A-Z])", "")
            .replaceAll("\\$this\\d+", "this");
        String advice = message.contains("Object is not a functional interface")
            ? " Pass the lambda to a method, or cast it: (Supplier<Object>) () -> x."
            : message.matches("(?s).*location: .*java\\.lang\\.Object") ? " Cast it to its class first." : "";
        return new EvaluationError("It does not compile: " + Strings.cut(cause, 300) + "." + advice);
    }
}
