import { createRequire } from "node:module";

// The packages are installed in the folder that this is run from.
const require = createRequire(`${process.cwd()}/`);
const { openAI } = require("@genkit-ai/compat-oai/openai");
const { OTLPTraceExporter } = require("@opentelemetry/exporter-trace-otlp-http");
const { BatchSpanProcessor } = require("@opentelemetry/sdk-trace-base");
const { genkit, z } = require("genkit");
const { enableTelemetry, flushTracing } = require("genkit/tracing");

await enableTelemetry({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())], autoDetectResources: false });
const ai = genkit({ plugins: [openAI()], model: openAI.model("gpt-4o-mini") });
const define = (name, fields, run) => ai.defineTool({ name, description: name, inputSchema: z.object(fields) }, run);
const tools = [
  define("find_book", { title: z.string() }, async ({ title }) => `${title} is on shelf ${title.length}`),
  // An error in a tool would end the whole run.
  define("renew_loan", { loan: z.string(), weeks: z.number() }, async () => "another reader has reserved it"),
];
let messages = [{ role: "system", content: [{ text: "You staff a library's help desk." }] }];
const librarian = ai.defineFlow("librarian", async (prompt) => {
  const config = { stream_options: { include_usage: true } };
  const response = await ai.generateStream({ messages, prompt, tools, config }).response;
  messages = response.messages;
  return response.text;
});

for (const prompt of Object.values(JSON.parse(process.env.PROMPTS)).flat()) await librarian(prompt);
await flushTracing();
