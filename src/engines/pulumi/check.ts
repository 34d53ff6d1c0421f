import { createHash, randomBytes } from "node:crypto";
import type { JsonObject } from "@bufbuild/protobuf";
import type { Diagnostic } from "../../schema/diagnostics.ts";
import type { Value, Values } from "../../schema/values.ts";
import { Autonaming_Mode, type CheckRequest } from "../gen/pulumi/provider_pb.ts";
import { formatPropertyPath } from "./paths.ts";
import type { Plugin } from "./plugin.ts";
import type { Failure, Report } from "./report.ts";
import { declaredSecrets } from "./secrets.ts";
import type { Shape } from "./shape.ts";
import { toConfig } from "./translate.ts";
import { pack, unpack } from "./wire.ts";

export interface Checked {
  readonly inputs: JsonObject;
  readonly failures: Failure[];
}

/** Holds inputs to a shape, and then to the declarations' own rules. */
export async function validate(
  shape: Shape,
  inputs: Values,
  report: Report,
  rules: (config: Values) => Promise<readonly Diagnostic[]>,
): Promise<{ config: Values; failures: Failure[] }> {
  const failures: Failure[] = [];
  const config = toConfig(shape, inputs, (path, reason) =>
    failures.push({ property: formatPropertyPath(path), reason }),
  );
  // A misspelled property would be reported a second time, as missing.
  return { config, failures: failures.length > 0 ? failures : await report.failures(await rules(config)) };
}

/** The inputs go back as they were written, with no defaults: only a made-up name and the marks of secrets are added. */
export async function checkResource(plugin: Plugin, request: CheckRequest): Promise<Checked> {
  const { member, shape } = await plugin.target(request.urn);
  const news = unpack(request.news);
  const name = shape.byKey.get("name")?.autonamed ? (news.values.name ?? autoname(request)) : null;
  const values = name === null ? news.values : { ...news.values, name };
  const inputs = { values, secrets: [...news.secrets, ...declaredSecrets(shape, values)] };
  const report = plugin.report(shape, request.urn, inputs);
  const { failures } = await validate(shape, values, report, (config) =>
    plugin.runtime.validate("resources", member.type, config),
  );
  return { inputs: pack(inputs), failures };
}

/** What exists keeps the name that it has, or stays without. */
function autoname({ urn, olds, randomSeed, autonaming }: CheckRequest): Value {
  const before = unpack(olds).values;
  if (Object.keys(before).length > 0) return before.name ?? null;
  if (autonaming) return autonaming.mode === Autonaming_Mode.DISABLE ? null : autonaming.proposedName;
  const suffix = createHash("sha256")
    .update(randomSeed.length > 0 ? randomSeed : randomBytes(8))
    .digest("hex");
  return `${urn.split("::").slice(3).join("::")}-${suffix.slice(0, 7)}`;
}
