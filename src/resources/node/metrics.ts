import { defineObject, idOutput, objectDataSource, requireVersion, textOf } from "../../objects/index.ts";
import { type Attributes, flag, integer, text } from "../../schema/attributes.ts";
import { trimmedCodec } from "../../schema/codecs.ts";
import { isKnown, textIfKnown } from "../../schema/values.ts";
import { withTwin } from "../../schema/write-only.ts";
import { checkConfigId } from "./fields.ts";

const OPEN_TELEMETRY_SINCE = "9.0";

const network = {
  mtu: integer("The MTU for metrics sent over UDP.", { min: 512, max: 65536 }),
  timeout: integer("The socket's time-out, in seconds.", { min: 0 }),
};

const graphite = {
  graphite_path: text("The root of the metrics' names.", { api: "path" }),
  graphite_proto: text("How Graphite is reached.", { api: "proto", oneOf: ["udp", "tcp"] }),
};

const influx = {
  influx_db_proto: text("How InfluxDB is reached.", { api: "influxdbproto", oneOf: ["udp", "http", "https"] }),
  influx_api_path_prefix: text("A path before InfluxDB's own, for a reverse proxy.", { api: "api-path-prefix" }),
  influx_organization: text("The InfluxDB organization.", { api: "organization" }),
  influx_bucket: text("The bucket or database.", { api: "bucket" }),
  influx_max_body_size: integer("The largest request, in bytes.", { api: "max-body-size", min: 1 }),
  influx_verify: flag("Whether InfluxDB's certificate is checked.", { api: "verify-certificate" }),
  ...withTwin(
    "influx_token",
    text("The access token, or `user:password` for InfluxDB 1.8.", {
      api: "token",
      sensitive: true,
    }),
    { versionOptional: true },
  ),
};

const openTelemetry = {
  opentelemetry_proto: text("How the collector is reached.", { api: "otel-protocol", oneOf: ["http", "https"] }),
  opentelemetry_path: text("The path of the collector's endpoint.", { api: "otel-path" }),
  opentelemetry_timeout: integer("A request's time-out, in seconds.", { api: "otel-timeout", min: 1, max: 10 }),
  ...withTwin(
    "opentelemetry_headers",
    text("HTTP headers, as `base64encode(jsonencode({ … }))`.", {
      api: "otel-headers",
      sensitive: true,
    }),
  ),
  opentelemetry_resource_attributes: text("Further resource attributes, in the same form.", {
    api: "otel-resource-attributes",
  }),
  opentelemetry_verify_ssl: flag("Whether the collector's certificate is checked.", { api: "otel-verify-ssl" }),
  opentelemetry_max_body_size: integer("The largest request, in bytes.", { api: "otel-max-body-size", min: 1024 }),
  opentelemetry_compression: text("How requests are compressed.", { api: "otel-compression", oneOf: ["none", "gzip"] }),
};

const BY_TYPE: Readonly<Record<string, Attributes>> = {
  graphite: { ...network, ...graphite },
  influxdb: { ...network, ...influx },
  opentelemetry: openTelemetry,
};

const specific = { ...network, ...graphite, ...influx, ...openTelemetry };

export const metricsServer = defineObject({
  noun: "metrics server",
  description: "A Graphite, InfluxDB or OpenTelemetry server to which the nodes send metrics.",
  collection: "/cluster/metrics/server/{name}",
  path: "/cluster/metrics/server/{name}",
  id: "{name}",
  importExample: "influx",
  adopt: {
    find: async ({ api }) =>
      (await api.get<{ id: string }[]>("/cluster/metrics/server")).map(({ id }) => ({ name: id })),
  },
  resend: ["server", "port"],
  attributes: {
    id: idOutput,
    name: text("Its name in Proxmox.", { required: true, replace: true, check: checkConfigId }),
    type: text("What kind of server it is. `opentelemetry` needs Proxmox VE 9.", {
      required: true,
      replace: true,
      oneOf: Object.keys(BY_TYPE),
    }),
    server: text("Its host name or address.", { required: true, codec: trimmedCodec }),
    port: integer("Its port.", { required: true, min: 1, max: 65536 }),
    disable: flag("Whether nothing is sent to it.", { default: false }),
    ...specific,
  },
  validate(config, report) {
    const own = BY_TYPE[textIfKnown(config, "type") ?? ""];
    for (const name of Object.keys(specific)) {
      if (!own || name in own || (config[name] ?? null) === null || !isKnown(config[name])) continue;
      report.error(`Invalid ${name}`, `A server of type ${config.type} has no such setting. Remove it.`, [name]);
    }
  },
  async plan({ config }, op) {
    if (config.type !== "opentelemetry" || !op.provider) return;
    await requireVersion(op.provider.client.api(op), { since: OPEN_TELEMETRY_SINCE }, "OpenTelemetry", ["type"]);
  },
  // Unlike other secrets the headers are given back, so their absence is drift.
  derive: (row, { opentelemetry_headers: known, opentelemetry_headers_wo_version: writeOnly = null }) => ({
    opentelemetry_headers: writeOnly !== null ? null : textOf(row["otel-headers"]) || (known === "" ? "" : null),
  }),
});

export const metricsServerDataSource = objectDataSource(metricsServer, {
  description: "Reads one metrics server.",
  omit: Object.keys({ ...network, ...graphite, ...influx }),
});
