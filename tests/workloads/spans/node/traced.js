// Two requests under OpenTelemetry's own SDK, which posts their spans to the URL that is given.
// Prints each one's trace ID, and its start and end on the monotonic clock.
const { OTLPTraceExporter } = require("@opentelemetry/exporter-trace-otlp-http");
const { detectResources, envDetector, hostDetector, processDetector } =
  require("@opentelemetry/resources");
const { BasicTracerProvider, BatchSpanProcessor } = require("@opentelemetry/sdk-trace-base");

const exporter = new OTLPTraceExporter({ url: process.argv[2], timeoutMillis: 60_000 });
const provider = new BasicTracerProvider({
  resource: detectResources({ detectors: [envDetector, hostDetector, processDetector] }),
  spanProcessors: [new BatchSpanProcessor(exporter)],
});

function burn() {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < 100_000) Math.hypot(...Array(1000).keys());
}

for (const name of ["GET /search", "GET /cart"]) {
  burn();
  const span = provider.getTracer("shop").startSpan(name);
  const begin = process.hrtime.bigint();
  burn();
  const end = process.hrtime.bigint();
  span.end();
  console.log(`${span.spanContext().traceId} ${begin} ${end}`);
}
provider.shutdown();
