import { createRequire } from "node:module";

process.env.MASTRA_TELEMETRY_DISABLED = "1";
// The packages are installed in the folder that this is run from.
const require = createRequire(`${process.cwd()}/`);
const { openai } = require("@ai-sdk/openai");
const { Mastra } = require("@mastra/core");
const { Agent } = require("@mastra/core/agent");
const { createTool } = require("@mastra/core/tools");
const { Observability } = require("@mastra/observability");
const { OtelExporter } = require("@mastra/otel-exporter");
const { z } = require("zod");

const define = (id, fields, execute) => createTool({ id, description: id, inputSchema: z.object(fields), execute });
const librarian = new Agent({
  id: "librarian",
  name: "librarian",
  instructions: "You staff a library's help desk.",
  model: openai.chat("gpt-4o-mini"),
  maxRetries: 2,
  tools: {
    find_book: define("find_book", { title: z.string() }, ({ title }) => `${title} is on shelf ${title.length}`),
    renew_loan: define("renew_loan", { loan: z.string(), weeks: z.number() }, () => {
      throw new Error("another reader has reserved it");
    }),
  },
});
const endpoint = `${process.env.OTEL_EXPORTER_OTLP_ENDPOINT}/v1/traces`;
const exporters = [new OtelExporter({ provider: { custom: { endpoint, protocol: "http/protobuf" } } })];
const observability = new Observability({ configs: { otel: { serviceName: "help-desk", exporters } } });
const mastra = new Mastra({ agents: { librarian }, observability, logger: false });

for (const [threadId, prompts] of Object.entries(JSON.parse(process.env.PROMPTS))) {
  const messages = [];
  for (const content of prompts) {
    messages.push({ role: "user", content });
    const result = await mastra.getAgent("librarian").stream(messages, { tracingOptions: { metadata: { threadId } } });
    await result.consumeStream();
    messages.push(...(await result.response).messages);
  }
}
await observability.shutdown();
