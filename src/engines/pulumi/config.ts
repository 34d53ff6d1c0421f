import type { JsonObject, JsonValue } from "@bufbuild/protobuf";
import { mapValues } from "../../schema/values.ts";
import type { CheckRequest, ConfigureRequest } from "../gen/pulumi/provider_pb.ts";
import { type Checked, validate } from "./check.ts";
import type { Plugin } from "./plugin.ts";
import { declaredSecrets } from "./secrets.ts";
import { type Shape, shapeOf } from "./shape.ts";
import { toConfig } from "./translate.ts";
import { type Bag, pack, unpack } from "./wire.ts";

/** The provider's own arguments. They arrive as strings, with JSON text for every other type. */
function open(plugin: Plugin, struct: JsonObject | undefined): { shape: Shape; sent: Bag; parsed: Bag } {
  const shape = shapeOf(plugin.runtime.provider.attributes, plugin.pkg.provider);
  const sent = unpack(struct);
  // The engine adds these two to every provider's.
  const { version: _version, pluginDownloadURL: _url, ...own } = pack({ values: sent.values, secrets: [] });
  const { values, secrets } = unpack(
    mapValues(own, (value, name) => (shape.byName.get(name)?.type.kind === "string" ? value : parse(value))),
  );
  return { shape, sent, parsed: { values, secrets: [...sent.secrets, ...secrets, ...declaredSecrets(shape, values)] } };
}

function parse(value: JsonValue): JsonValue {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

export async function checkConfig(plugin: Plugin, request: CheckRequest): Promise<Checked> {
  const { shape, sent, parsed } = open(plugin, request.news);
  const report = plugin.report(shape, request.urn, parsed);
  const { failures } = await validate(shape, parsed.values, report, (config) =>
    plugin.runtime.validateProvider(config),
  );
  // A secret within JSON text makes the whole text one.
  return { inputs: pack({ values: sent.values, secrets: parsed.secrets.map((path) => path.slice(0, 1)) }), failures };
}

export async function configure(plugin: Plugin, request: ConfigureRequest): Promise<void> {
  const { shape, parsed } = open(plugin, request.args);
  await plugin.report(shape, "", parsed).settle(await plugin.runtime.configure(toConfig(shape, parsed.values)));
}
