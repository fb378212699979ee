package haltpoint;

import com.sun.source.tree.*;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TreePath;
import com.sun.source.util.TreePathScanner;
import com.sun.source.util.Trees;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import javax.lang.model.element.*;
import javax.lang.model.type.*;
import javax.lang.model.util.Elements;
import javax.lang.model.util.Types;

/**
 * The compiler was told that all members are public, but the JVM knows better. This rewrites each use of one
 * that is not into a call of a method that reaches it by reflection, and writes those methods.
 */
final class Accessors extends TreePathScanner<Void, Void> {
    private static final String REFLECTION = """
        static java.lang.reflect.Field $field(java.lang.Class<?> owner, java.lang.String name)
            throws java.lang.Exception {
            java.lang.reflect.Field field = owner.getDeclaredField(name);
            field.setAccessible(true);
            return field;
        }
        static <X extends java.lang.reflect.AccessibleObject> X $open(X member) {
            member.setAccessible(true);
            return member;
        }
        static <X extends java.lang.Throwable> java.lang.Error $rethrow(java.lang.Throwable error) throws X {
            throw (X) (error instanceof java.lang.reflect.InvocationTargetException ? error.getCause() : error);
        }
        """;
    private static final Map<String, String> SIGNS = Map.ofEntries(Map.entry("PLUS", "+"), Map.entry("MINUS", "-"),
        Map.entry("MULTIPLY", "*"), Map.entry("DIVIDE", "/"), Map.entry("REMAINDER", "%"), Map.entry("AND", "&"),
        Map.entry("OR", "|"), Map.entry("XOR", "^"), Map.entry("LEFT_SHIFT", "<<"), Map.entry("RIGHT_SHIFT", ">>"),
        Map.entry("UNSIGNED_RIGHT_SHIFT", ">>>"));

    private final List<String> members = new ArrayList<>();
    private final Trees trees;
    private final Types types;
    private final Elements elements;
    private final ProgramClasses classes;
    private final Splice splice;

    /** `expression` has been analyzed by `task`, as part of `text`. */
    Accessors(JavacTask task, String text, TreePath expression, ProgramClasses classes) {
        this.trees = Trees.instance(task);
        this.types = task.getTypes();
        this.elements = task.getElements();
        this.classes = classes;
        this.splice = new Splice(text, expression.getCompilationUnit(), trees.getSourcePositions(),
            expression.getLeaf());
        scan(expression, null);
    }

    String expression() {
        return splice.result();
    }

    /** Empty if the expression needs none. */
    String declarations() {
        return members.isEmpty() ? "" : REFLECTION + String.join("\n", members);
    }

    @Override
    public Void visitMemberSelect(MemberSelectTree tree, Void unused) {
        if (!isClosedField(tree)) {
            return super.visitMemberSelect(tree, unused);
        }
        open(tree, tree, "$get" + field(tree) + "(");
        splice.replace(splice.end(tree.getExpression()), splice.end(tree), ")");
        return null;
    }

    @Override
    public Void visitAssignment(AssignmentTree tree, Void unused) {
        if (!isClosedField(tree.getVariable())) {
            return super.visitAssignment(tree, unused);
        }
        MemberSelectTree target = (MemberSelectTree) tree.getVariable();
        open(tree, target, "$set" + field(target) + "(");
        return close(tree, target, ", (" + name(typeOf(target)) + ") (", tree.getExpression(), "))");
    }

    @Override
    public Void visitCompoundAssignment(CompoundAssignmentTree tree, Void unused) {
        return !isClosedField(tree.getVariable()) ? super.visitCompoundAssignment(tree, unused)
            : update(tree, (MemberSelectTree) tree.getVariable(), "$set",
                SIGNS.get(tree.getKind().name().replace("_ASSIGNMENT", "")) + " (", tree.getExpression());
    }

    @Override
    public Void visitUnary(UnaryTree tree, Void unused) {
        String kind = tree.getKind().name();
        return !kind.endsWith("CREMENT") || !isClosedField(tree.getExpression()) ? super.visitUnary(tree, unused)
            : update(tree, (MemberSelectTree) tree.getExpression(), kind.startsWith("PREFIX") ? "$set" : "$swap",
                kind.endsWith("INCREMENT") ? "+ (1" : "- (1", null);
    }

    @Override
    public Void visitMethodInvocation(MethodInvocationTree tree, Void unused) {
        if (!(tree.getMethodSelect() instanceof MemberSelectTree select) || !isClosed(select)) {
            return super.visitMethodInvocation(tree, unused);
        }
        ExecutableElement method = (ExecutableElement) elementOf(select);
        ExecutableType type = (ExecutableType) typeOf(select);
        open(tree, select, method(method, type.getParameterTypes(), typeOf(tree), true) + "(");
        splice.replace(splice.end(select.getExpression()), splice.after('(', splice.end(select)),
            tree.getArguments().isEmpty() ? "" : ", ");
        return scan(tree.getArguments(), unused);
    }

    @Override
    public Void visitNewClass(NewClassTree tree, Void unused) {
        if (tree.getClassBody() != null || !isClosed(tree) || isInner(elementOf(tree).getEnclosingElement())) {
            return super.visitNewClass(tree, unused);
        }
        ExecutableElement constructor = (ExecutableElement) elementOf(tree);
        splice.replace(splice.start(tree), splice.end(tree.getIdentifier()),
            method(constructor, parameters(constructor), typeOf(tree), false));
        return scan(tree.getArguments(), unused);
    }

    @Override
    public Void visitMemberReference(MemberReferenceTree tree, Void unused) {
        if (!isClosed(tree)) {
            return super.visitMemberReference(tree, unused);
        }
        ExecutableElement method = (ExecutableElement) elementOf(tree);
        boolean constructs = method.getKind() == ElementKind.CONSTRUCTOR;
        boolean bound = !(elementOf(tree.getQualifierExpression()) instanceof TypeElement);
        TypeMirror result = constructs ? types.erasure(method.getEnclosingElement().asType())
            : plain(method, method.getReturnType());
        String accessor = method(method, parameters(method), result, bound || !constructs && !isStatic(method));
        if (!bound) {
            splice.replace(splice.start(tree), splice.end(tree), "this::" + accessor);
            return null;
        }
        List<String> given = IntStream.range(0, method.getParameters().size()).mapToObj(i -> accessor + "_" + i)
            .toList();
        splice.insert(splice.start(tree), "(" + String.join(", ", given) + ") -> " + accessor + "(");
        scan(tree.getQualifierExpression(), unused);
        splice.replace(splice.end(tree.getQualifierExpression()), splice.end(tree),
            given.stream().map(each -> ", " + each).collect(Collectors.joining()) + ")");
        return null;
    }

    private Void update(Tree whole, MemberSelectTree target, String setter, String operation, Tree operand) {
        int id = field(target);
        TypeMirror type = typeOf(target);
        String primitive = Conversions.primitiveOf(name(type));
        members.add("java.lang.Object $owner" + id + ";");
        open(whole, target, setter + id + "($owner" + id + " = ");
        return close(whole, target, ", (" + (primitive == null ? name(type) : primitive) + ") ($get" + id
            + "($owner" + id + ") " + operation, operand, ")))");
    }

    /** Begins an accessor's call, up to its first argument: the object before the dot. */
    private void open(Tree whole, MemberSelectTree select, String call) {
        splice.replace(splice.start(whole), splice.start(select), call);
        if (elementOf(select.getExpression()) instanceof TypeElement
            && !(select.getExpression() instanceof ParenthesizedTree)) {
            splice.replace(splice.start(select), splice.end(select.getExpression()), "null");
        } else {
            scan(select.getExpression(), null);
        }
    }

    private Void close(Tree whole, MemberSelectTree target, String between, Tree operand, String end) {
        splice.replace(splice.end(target.getExpression()), operand == null ? splice.end(whole)
            : splice.start(operand), between);
        scan(operand, null);
        splice.insert(splice.end(whole), end);
        return null;
    }

    /** Writes a field's accessors, and gives the number in their names. */
    private int field(MemberSelectTree select) {
        int id = members.size();
        String type = name(typeOf(select));
        String field = "$field(" + literal(elementOf(select).getEnclosingElement().asType()) + ", \""
            + select.getIdentifier() + "\")";
        String read = "(" + type + ") " + field + ".get(self)";
        String assigns = id + "(java.lang.Object self, " + type + " value)";
        members.add(type + " $get" + id + "(java.lang.Object self)" + guarded("return " + read + ";")
            + type + " $set" + assigns + guarded(field + ".set(self, value); return value;")
            + type + " $swap" + assigns
            + guarded(type + " old = " + read + "; " + field + ".set(self, value); return old;"));
        return id;
    }

    /** Writes the accessor of a method or a constructor, and gives its name. */
    private String method(ExecutableElement method, List<? extends TypeMirror> parameters, TypeMirror result,
        boolean takesSelf) {
        String name = "$call" + members.size();
        List<String> declared = new ArrayList<>(takesSelf ? List.of("java.lang.Object self") : List.of());
        List<String> passed = new ArrayList<>();
        for (TypeMirror parameter : parameters) {
            boolean spread = method.isVarArgs() && passed.size() == parameters.size() - 1;
            passed.add("p" + passed.size());
            declared.add((spread ? Signatures.component(name(parameter)) + "..." : name(parameter)) + " p"
                + (passed.size() - 1));
        }
        String owner = "$open(" + literal(method.getEnclosingElement().asType());
        String erased = method.getParameters().stream().map(each -> literal(each.asType()))
            .collect(Collectors.joining(", ", "new java.lang.Class<?>[] {", "}))"));
        String call = (method.getKind() == ElementKind.CONSTRUCTOR
            ? owner + ".getDeclaredConstructor(" + erased + ".newInstance("
            : owner + ".getDeclaredMethod(\"" + method.getSimpleName() + "\", " + erased + ".invoke("
            + (takesSelf ? "self, " : "null, "))
            + "new java.lang.Object[] {" + String.join(", ", passed) + "});";
        members.add(name(result) + " " + name + "(" + String.join(", ", declared) + ")"
            + guarded(result.getKind() == TypeKind.VOID ? call : "return (" + name(result) + ") " + call));
        return name;
    }

    private static String guarded(String statements) {
        return " { try { " + statements + " } catch (java.lang.Exception error) { throw $rethrow(error); } }\n";
    }

    private List<TypeMirror> parameters(ExecutableElement method) {
        return method.getParameters().stream().map(each -> plain(method, each.asType())).toList();
    }

    /** Erased if it may mention a type variable that the accessor does not have. */
    private TypeMirror plain(ExecutableElement method, TypeMirror type) {
        boolean generic = !method.getTypeParameters().isEmpty()
            || !((TypeElement) method.getEnclosingElement()).getTypeParameters().isEmpty();
        return generic ? types.erasure(type) : type;
    }

    private String literal(TypeMirror type) {
        return name(types.erasure(type)) + ".class";
    }

    /** A spelling of the type, or of the nearest one that has a spelling. */
    private String name(TypeMirror type) {
        String written = type.toString().replaceAll("^\\(.*\\)", "").replace("...", "[]");
        if (written.startsWith("capture#") || written.contains("&") || written.contains("<anonymous")) {
            return type instanceof TypeVariable captured ? name(captured.getUpperBound())
                : types.erasure(type).toString();
        }
        return written.replaceAll("capture#\\d+ of ", "").replaceAll("\\? (extends|super) \\?", "?");
    }

    private static boolean isStatic(Element element) {
        return element.getModifiers().contains(Modifier.STATIC);
    }

    private static boolean isInner(Element type) {
        return ((TypeElement) type).getNestingKind().isNested() && !isStatic(type);
    }

    private boolean isClosedField(Tree tree) {
        return tree instanceof MemberSelectTree && isClosed(tree) && elementOf(tree).getKind().isField();
    }

    private boolean isClosed(Tree tree) {
        Element member = splice.isPast(tree) ? null : elementOf(tree);
        return member != null && member.getEnclosingElement() instanceof TypeElement owner
            && classes.isClosed(elements.getBinaryName(owner).toString(), member.getSimpleName().toString());
    }

    private Element elementOf(Tree tree) {
        return trees.getElement(new TreePath(getCurrentPath(), tree));
    }

    private TypeMirror typeOf(Tree tree) {
        return trees.getTypeMirror(new TreePath(getCurrentPath(), tree));
    }
}
