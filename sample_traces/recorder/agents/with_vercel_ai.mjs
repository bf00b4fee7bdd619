import { createRequire } from "node:module";

// The packages are installed in the folder that this is run from.
const require = createRequire(`${process.cwd()}/`);
const { openai } = require("@ai-sdk/openai");
const { OpenTelemetry } = require("@ai-sdk/otel");
const { OTLPTraceExporter } = require("@opentelemetry/exporter-trace-otlp-http");
const { resourceFromAttributes } = require("@opentelemetry/resources");
const { BatchSpanProcessor, NodeTracerProvider } = require("@opentelemetry/sdk-trace-node");
const { generateText, registerTelemetry, stepCountIs, streamText, tool } = require("ai");
const { z } = require("zod");

const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ "service.name": process.env.OTEL_SERVICE_NAME }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
provider.register();
registerTelemetry(new OpenTelemetry({ runtimeContext: true }));

const common = { model: openai.chat("gpt-4o-mini"), stopWhen: stepCountIs(9) };
const define = (fields, execute) => tool({ inputSchema: z.object(fields), execute });
const tools = {
  find_book: define({ title: z.string() }, ({ title }) => `${title} is on shelf ${title.length}`),
  renew_loan: define({ loan: z.string(), weeks: z.number() }, ({ loan }) => {
    if (loan === "L-9") throw new Error("another reader has reserved it");
    return `${loan} renewed`;
  }),
  ask_fines: define({ question: z.string() }, async ({ question }) => {
    const answer = await generateText({
      ...common,
      system: "You answer questions about fines.",
      prompt: question,
      tools: { look_up_fine: define({ card: z.string() }, () => "2.50 EUR") },
      telemetry: { functionId: "fines" },
    });
    return answer.text;
  }),
};

for (const [sessionId, prompts] of Object.entries(JSON.parse(process.env.PROMPTS))) {
  const messages = [];
  for (const content of prompts) {
    messages.push({ role: "user", content });
    const result = streamText({
      ...common,
      system: "You staff a library's help desk.",
      messages,
      tools,
      runtimeContext: { sessionId },
      telemetry: { functionId: "librarian", includeRuntimeContext: { sessionId: true } },
      onError: () => {},
    });
    await result.consumeStream();
    messages.push(...(await result.responseMessages));
  }
}
await provider.shutdown();
