package haltpoint;

import com.sun.jdi.*;
import com.sun.source.tree.*;
import com.sun.source.util.TreeScanner;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Rewrites an expression so that it compiles outside its frame: members and classes are qualified, and the
 * variables and the `this` that it uses are collected, to become fields of the class around it.
 */
final class FreeNames extends TreeScanner<Void, Void> {
    /** By the name of the field. */
    final Map<String, Place> captured = new LinkedHashMap<>();
    private final FrameNames names;
    private final Splice splice;
    private Set<String> declared = new HashSet<>();
    private boolean inClassBody;

    FreeNames(Expression expression, FrameNames names) {
        this.names = names;
        this.splice = new Splice(expression.text(), expression.unit(), expression.positions(), expression.tree());
        scan(expression.tree(), null);
    }

    String text() {
        return splice.result();
    }

    @Override
    public Void visitLambdaExpression(LambdaExpressionTree tree, Void unused) {
        Set<String> outside = new HashSet<>(declared);
        super.visitLambdaExpression(tree, unused);
        declared = outside;
        return null;
    }

    @Override
    public Void visitClass(ClassTree tree, Void unused) {
        boolean outside = inClassBody;
        inClassBody = true;
        declared.add(tree.getSimpleName().toString());
        for (Tree member : tree.getMembers()) {
            declared.add(member instanceof MethodTree method ? method.getName() + "()"
                : member instanceof VariableTree field ? field.getName().toString() : "");
        }
        super.visitClass(tree, unused);
        inClassBody = outside;
        return null;
    }

    @Override
    public Void visitVariable(VariableTree tree, Void unused) {
        declared.add(tree.getName().toString());
        return super.visitVariable(tree, unused);
    }

    /** In `outer.new Inner()`, the class must stay unqualified. */
    @Override
    public Void visitNewClass(NewClassTree tree, Void unused) {
        if (tree.getEnclosingExpression() != null) {
            scan(tree.getEnclosingExpression(), unused);
            splice.insert(splice.end(tree.getIdentifier()), "");
        }
        return super.visitNewClass(tree, unused);
    }

    /** An enum's constant stands bare in a label. */
    @Override
    public Void visitCase(CaseTree tree, Void unused) {
        tree.getExpressions().stream().filter(IdentifierTree.class::isInstance)
            .forEach(label -> splice.insert(splice.end(label), ""));
        return super.visitCase(tree, unused);
    }

    @Override
    public Void visitMethodInvocation(MethodInvocationTree tree, Void unused) {
        if (!(tree.getMethodSelect() instanceof IdentifierTree method)) {
            return super.visitMethodInvocation(tree, unused);
        }
        String name = method.getName().toString();
        boolean inherited = inClassBody && names.owner(type -> !Overloads.named(type, name).isEmpty()) == null;
        if (!declared.contains(name + "()") && !inherited) {
            splice.insert(splice.start(method), qualifier(names.methodOwner(name)) + ".");
        }
        return scan(tree.getArguments(), unused);
    }

    @Override
    public Void visitMemberSelect(MemberSelectTree tree, Void unused) {
        if (!tree.getIdentifier().contentEquals("this")) {
            return super.visitMemberSelect(tree, unused);
        }
        splice.replace(splice.start(tree), splice.end(tree), qualifier(names.self(tree.getExpression().toString())));
        return null;
    }

    @Override
    public Void visitIdentifier(IdentifierTree tree, Void unused) {
        String name = tree.getName().toString();
        if (!declared.contains(name) && !splice.isPast(tree)
            && !(inClassBody && List.of("this", "super").contains(name))) {
            splice.replace(splice.start(tree), splice.end(tree), meaning(name));
        }
        return null;
    }

    private String meaning(String name) {
        if (name.equals("this")) {
            return qualifier(names.self(null));
        } else if (name.equals("super")) {
            throw new EvaluationError("super cannot be used beside a lambda. Evaluate that call by itself.");
        }
        Place variable = names.variable(name);
        if (variable != null) {
            captured.put(name, variable);
            return name;
        }
        FrameNames.Owner owner = names.fieldOwner(name);
        if (owner != null) {
            return qualifier(owner) + "." + name;
        }
        ReferenceType type = names.types.simple(name);
        return type == null ? name : Signatures.sourceName(names.invoker.linked(type).name());
    }

    private String qualifier(FrameNames.Owner owner) {
        if (owner.instance() == null) {
            return Signatures.sourceName(owner.type().name());
        }
        String own = owner.type().signature();
        Set<String> parameters = Signatures.parameters(owner.type().genericSignature(), Set.of()).keySet();
        String generic = parameters.isEmpty() ? own : own.replace(";", "<T" + String.join(";T", parameters) + ";>;");
        String name = "$this" + names.owners().indexOf(owner);
        captured.put(name, new Place(owner.type().name(), generic, owner::instance, null));
        return name;
    }
}
