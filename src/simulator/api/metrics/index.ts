import { assertUnmodified, fail } from "../../core/errors.ts";
import { address, checked, configId } from "../../core/formats.ts";
import { flag, integer, oneOf, only, required, text } from "../../core/params.ts";
import { type Area, del, get, needs, post, put } from "../../core/route.ts";
import {
  checkSection,
  editParams,
  editSection,
  type Section,
  SectionFile,
  type SectionType,
} from "../../core/section-file.ts";
import { splitList } from "../../core/text.ts";
import { slice } from "../../model/cluster.ts";
import { isUnreachable } from "../../model/outside.ts";

/** Tokens lie in files of their own, and no call gives them back. */
export const metricServers = slice(() => ({ file: new SectionFile(), tokens: new Map<string, string>() }));

const OPEN_TELEMETRY = {
  "otel-compression": only(9, oneOf("none gzip")),
  "otel-headers": only(9, text({ maxLength: 1024 })),
  "otel-max-body-size": only(9, integer(1024)),
  "otel-path": only(9, text()),
  "otel-protocol": only(9, oneOf("http https")),
  "otel-resource-attributes": only(9, text({ maxLength: 1024 })),
  "otel-timeout": only(9, integer(1, 10)),
  "otel-verify-ssl": only(9, flag),
};

const INFLUX = {
  "api-path-prefix": text(),
  bucket: text(),
  influxdbproto: oneOf("udp http https"),
  "max-body-size": integer(1),
  organization: text(),
  token: text(),
  "verify-certificate": flag,
};

const id = required(configId);
const SETTINGS = {
  ...OPEN_TELEMETRY,
  ...INFLUX,
  id,
  server: required(address),
  port: required(integer(1, 65536)),
  disable: flag,
  mtu: integer(512, 65536),
  timeout: integer(0),
  proto: oneOf("udp tcp"),
  path: checked(
    /^[a-z\d]([a-z\d-]*[a-z\d])?(\.[a-z\d]([a-z\d-]*[a-z\d])?)*$/i,
    "value does not look like a valid graphite path",
  ),
};

const TYPES: Readonly<Record<string, SectionType>> = {
  graphite: { required: ["server"], optional: ["port", "disable", "mtu", "timeout", "proto", "path"] },
  influxdb: { required: ["server", "port"], optional: ["disable", "mtu", "timeout", ...Object.keys(INFLUX)] },
  opentelemetry: { required: ["server"], optional: ["port", "disable", ...Object.keys(OPEN_TELEMETRY)] },
};

const typeOf = (name: unknown): SectionType => TYPES[String(name)] ?? fail("cannot lookup undefined type!");

function testConnection({ server, port, disable }: Section): void {
  if (!disable && isUnreachable(String(server))) fail(`couldn't create socket [${server}]:${port} - Invalid argument`);
}

const PATH = "/cluster/metrics/server/{id}";
const LOCK = "file-status_cfg";
const [audit, modify] = [needs("/", "Sys.Audit"), needs("/", "Sys.Modify")];

export const metricsArea: Area = {
  routes: [
    get("/cluster/metrics/server", { allow: audit }, ({ cluster }) =>
      [...metricServers(cluster).file]
        .map(([name, { disable = 0, type, server, port }]) => ({ id: name, disable, type, server, port }))
        .sort((a, b) => (a.id < b.id ? -1 : 1)),
    ),
    get(
      PATH,
      { allow: audit, params: { id } },
      ({ cluster }, { id: name }) =>
        metricServers(cluster).file.get(name) ?? fail(`status server entry '${name}' does not exist`),
    ),
    post(
      PATH,
      {
        allow: modify,
        params: { ...SETTINGS, type: required(oneOf("graphite influxdb opentelemetry", "graphite influxdb")) },
      },
      ({ cluster }, { id: name, type, token, ...params }) =>
        cluster.locked(LOCK, () => {
          const { file, tokens } = metricServers(cluster);
          if (file.has(name)) fail(`Metric server '${name}' already exists`);
          const section = { ...checkSection(typeOf(type), params, true), type };
          testConnection(section);
          file.set(name, section);
          if (token !== undefined) tokens.set(name, token);
        }),
    ),
    put(
      PATH,
      { allow: modify, params: { ...SETTINGS, ...editParams } },
      ({ cluster }, { id: name, token, digest, delete: unset, ...params }) =>
        cluster.locked(LOCK, () => {
          const { file, tokens } = metricServers(cluster);
          assertUnmodified(file.digest, digest);
          const held = file.get(name) ?? fail(`no such server '${name}'`);
          const type = typeOf(held.type);
          const section = editSection(type, held, checkSection(type, params, false), unset);
          if (token !== undefined) tokens.set(name, token);
          else if (splitList(unset).includes("token")) tokens.delete(name);
          testConnection(section);
          file.set(name, section);
        }),
    ),
    del(PATH, { allow: modify, params: { id } }, ({ cluster }, { id: name }) =>
      cluster.locked(LOCK, () => {
        const { file, tokens } = metricServers(cluster);
        typeOf(file.get(name)?.type);
        file.delete(name);
        tokens.delete(name);
      }),
    ),
  ],
};
