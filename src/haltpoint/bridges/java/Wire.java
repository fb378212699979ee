package haltpoint;

import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;

/** DAP's framing, over a pair of streams. Any thread may send. */
final class Wire {
    private static final String LENGTH = "Content-Length:";

    private final InputStream in;
    private final OutputStream out;
    private int sequence;

    Wire(InputStream in, OutputStream out) {
        this.in = new BufferedInputStream(in);
        this.out = out;
    }

    /** The next message, or null once the client has hung up. */
    Body read() throws IOException {
        int length = 0;
        StringBuilder line = new StringBuilder();
        for (int each = in.read(); each >= 0; each = in.read()) {
            if (each != '\n') {
                line.append((char) each);
                continue;
            }
            String header = line.toString().strip();
            line.setLength(0);
            if (header.startsWith(LENGTH)) {
                length = Integer.parseInt(header.substring(LENGTH.length()).strip());
            } else if (header.isEmpty() && length > 0) {
                byte[] content = in.readNBytes(length);
                return content.length < length ? null : Json.parse(new String(content, StandardCharsets.UTF_8));
            }
        }
        return null;
    }

    void answer(Body request, Body body) {
        send(response(request, true).with("body", body));
    }

    void refuse(Body request, String message) {
        send(response(request, false).with("message", message));
    }

    void event(String name, Body body) {
        send(Body.of("type", "event").with("event", name).with("body", body));
    }

    /** Tells the caller something, apart from the program's output. */
    void note(String text) {
        event("output", Body.of("category", "important").with("output", text));
    }

    private static Body response(Body request, boolean success) {
        return Body.of("type", "response")
                .with("request_seq", request.number("seq"))
                .with("command", request.text("command"))
                .with("success", success);
    }

    private synchronized void send(Body message) {
        byte[] content = Json.write(message.with("seq", ++sequence)).getBytes(StandardCharsets.UTF_8);
        try {
            out.write((LENGTH + " " + content.length + "\r\n\r\n").getBytes(StandardCharsets.US_ASCII));
            out.write(content);
            out.flush();
        } catch (IOException hungUp) {
            // The reader sees the same, and ends the bridge.
        }
    }
}
