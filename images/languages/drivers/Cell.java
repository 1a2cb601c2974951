// Runs Java cells in the JDK's own shell. The protocol is described in runtime/internal/cell.

import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import java.util.stream.Collectors;
import jdk.jshell.*;

public class Cell {
    static final int REQUESTS = 3, REPLIES = 4;
    static final String IMPORTS = "java.io java.math java.net java.nio.file java.util java.util.concurrent java.util.function "
        + "java.util.regex java.util.stream";

    /** What ended a cell. */
    static class Failure extends Exception {
        final String name, traceback;

        Failure(String name, String value, String traceback) {
            super(value == null ? "" : value);
            this.name = name;
            this.traceback = traceback;
        }
    }

    final InputStream requests = new BufferedInputStream(new FileInputStream(descriptor(REQUESTS)));
    final PrintStream replies = printer(new FileOutputStream(descriptor(REPLIES)));
    final JShell shell = JShell.builder().executionEngine("local").compilerOptions("-proc:none").build();
    final List<Closeable> streams = new ArrayList<>();
    /** The shell's own variables, $1 and so on, that hold the objects of expressions. */
    final List<VarSnippet> shown = new ArrayList<>();
    volatile boolean interrupted;

    public static void main(String[] arguments) throws Exception {
        Cell driver = new Cell();
        for (String name : IMPORTS.split(" ")) driver.shell.eval("import " + name + ".*;");
        driver.catchInterrupts();
        for (Map<String, String> request; (request = driver.read()) != null; ) driver.serve(request);
        Runtime.getRuntime().halt(0);
    }

    Cell() throws ReflectiveOperationException {}

    static FileDescriptor descriptor(int number) throws ReflectiveOperationException {
        var make = FileDescriptor.class.getDeclaredConstructor(int.class);
        make.setAccessible(true);
        return make.newInstance(number);
    }

    static PrintStream printer(OutputStream to) {
        return new PrintStream(to, true, StandardCharsets.UTF_8);
    }

    /** Naming the class in the source would have the compiler print a warning into the first cell. */
    void catchInterrupts() throws ReflectiveOperationException {
        Class<?> signal = Class.forName("sun.misc.Signal"), handler = Class.forName("sun.misc.SignalHandler");
        Object stop = java.lang.reflect.Proxy.newProxyInstance(null, new Class<?>[] {handler}, (self, method, given) -> {
            interrupted = true;
            shell.stop();
            return null;
        });
        signal.getMethod("handle", signal, handler).invoke(null, signal.getConstructor(String.class).newInstance("INT"), stop);
    }

    Map<String, String> read() throws IOException {
        Map<String, String> request = new HashMap<>();
        ByteArrayOutputStream field = new ByteArrayOutputStream();
        for (int next; (next = requests.read()) >= 0; ) {
            if (next != 0) {
                field.write(next);
            } else if (field.size() == 0) {
                return request;
            } else {
                String[] parts = field.toString(StandardCharsets.UTF_8).split("=", 2);
                request.put(parts[0], parts[1]);
                field.reset();
            }
        }
        return null;
    }

    void serve(Map<String, String> request) throws IOException {
        for (Closeable earlier : streams) earlier.close();
        streams.clear();
        InputStream in = new BufferedInputStream(new FileInputStream(request.get("stdin")));
        PrintStream out = printer(new FileOutputStream(request.get("stdout"))), err = printer(new FileOutputStream(request.get("stderr")));
        streams.addAll(List.of(in, out, err));
        System.setIn(in);
        System.setOut(out);
        System.setErr(err);
        String code = new String(Files.readAllBytes(Path.of(request.get("code"))), StandardCharsets.UTF_8);
        interrupted = false;
        replies.println("{\"started\":" + request.get("id") + "}");
        int exitCode = 0;
        try {
            if (request.containsKey("workdir") || request.containsKey("env") || request.containsKey("arg")) {
                throw new Failure("UnsupportedOperationException", "a Java cell has the session's workdir and env, and no args: pass --cell=false", "");
            }
            run(code);
        } catch (Failure failure) {
            replies.println("{\"exception\":{\"name\":" + quote(failure.name) + ",\"value\":" + quote(failure.getMessage())
                + ",\"traceback\":" + quote(failure.traceback) + "}}");
            exitCode = 1;
        }
        out.flush();
        err.flush();
        replies.println("{\"done\":" + request.get("id") + ",\"exit_code\":" + exitCode + "}");
    }

    void run(String code) throws Failure {
        String value = null;
        while (!code.isBlank()) {
            SourceCodeAnalysis.CompletionInfo next = shell.sourceCodeAnalysis().analyzeCompletion(code);
            if (next.completeness() == SourceCodeAnalysis.Completeness.EMPTY) break;
            boolean whole = next.completeness().isComplete();
            value = evaluate(whole ? next.source() : code);
            if (code.stripTrailing().endsWith(";")) value = null;
            code = whole ? next.remaining() : "";
        }
        if (value != null) replies.println("{\"display\":{\"is_main_result\":true,\"text\":" + quote(value) + "}}");
    }

    /** Returns the value of an expression, and null for anything else. */
    String evaluate(String source) throws Failure {
        forgetShownIfCrowded();
        List<SnippetEvent> events = interrupted ? List.of() : shell.eval(source);
        if (interrupted) throw new Failure("InterruptedException", "the cell was interrupted", "");
        String value = null;
        for (SnippetEvent event : events) {
            if (event.causeSnippet() != null) continue;
            if (event.status() == Snippet.Status.REJECTED) {
                String errors = shell.diagnostics(event.snippet()).filter(Diag::isError).map(d -> d.getMessage(Locale.ROOT)).collect(Collectors.joining("\n"));
                throw new Failure("CompileError", errors, source.strip() + "\n" + errors);
            }
            if (event.exception() != null) throw describe(event.exception());
            boolean isExpression = event.snippet().kind() == Snippet.Kind.EXPRESSION
                || event.snippet().subKind() == Snippet.SubKind.TEMP_VAR_EXPRESSION_SUBKIND;
            if (isExpression) value = event.value();
            if (isExpression && event.snippet() instanceof VarSnippet) shown.add((VarSnippet) event.snippet());
        }
        return value;
    }

    /** Clearing them takes a compilation, so it waits until the memory is wanted. */
    void forgetShownIfCrowded() {
        Runtime heap = Runtime.getRuntime();
        shown.removeIf(each -> !shell.status(each).isActive() || each.typeName().matches("[a-z]+"));
        if (shown.isEmpty() || heap.totalMemory() - heap.freeMemory() < heap.maxMemory() / 4) return;
        shell.eval(shown.stream().map(each -> each.name() + " = null;").collect(Collectors.joining("", "{", "}")));
        shown.clear();
        System.gc(); // Left to itself the heap would rather grow, until the sandbox's memory is full.
    }

    static Failure describe(JShellException thrown) {
        String name = thrown instanceof EvalException ? ((EvalException) thrown).getExceptionClassName() : thrown.getClass().getName();
        StringBuilder traceback = new StringBuilder(name + ": " + thrown.getMessage());
        for (StackTraceElement frame : thrown.getStackTrace()) traceback.append("\n\tat ").append(frame);
        return new Failure(name, thrown.getMessage(), traceback.toString());
    }

    static String quote(String text) {
        StringBuilder quoted = new StringBuilder("\"");
        for (char c : text.toCharArray()) {
            if (c < ' ' || c == '"' || c == '\\') quoted.append(String.format("\\u%04x", (int) c));
            else quoted.append(c);
        }
        return quoted.append('"').toString();
    }
}
