// A connection from TypeScript. With `haltpoint` on PATH and Node 22.18 or newer:
//
//     npm install @modelcontextprotocol/client
//     node examples/mcp_client.mts

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const client = new Client({ name: "example", version: "1" });
await client.connect(
  new StdioClientTransport({
    command: "haltpoint",
    args: ["serve"],
    cwd: import.meta.dirname,
    // The SDK passes on only a few variables by default, and debugged programs inherit the server's.
    env: process.env as Record<string, string>,
  }),
);
try {
  const { tools } = await client.listTools();
  console.log("tools:", ...tools.map((tool) => tool.name));
  const result = await client.callTool({ name: "diagnose", arguments: { program: "report.py" } });
  for (const part of result.content) {
    if (part.type === "text") console.log(part.text);
  }
} finally {
  await client.close();
}
