// States that the real bpg provider wrote, put in the shape that Pulumi's Terraform bridge gives them, under each package.
import { readdirSync } from "node:fs";
import { create } from "@bufbuild/protobuf";
import { describe, expect, test } from "vitest";
import { bridgePackage, droverPackage } from "../../src/compat/pulumi/packages.ts";
import { Runtime } from "../../src/engines/core/runtime.ts";
import { DiffResponse_Changes as Changes, ResourceProvider } from "../../src/engines/gen/pulumi/provider_pb.ts";
import { Plugin } from "../../src/engines/pulumi/plugin.ts";
import { handlersOf } from "../../src/engines/pulumi/serve.ts";
import { catalog } from "../../src/provider/catalog.ts";
import { provider } from "../../src/provider/provider.ts";
import { asThePeerLeftIt } from "../support/peer-cases.ts";
import { hasPeers, PEERS, readPeerFile } from "../support/peer-schema.ts";
import { writesTo } from "../support/pulumi.ts";

type Json = ReturnType<typeof JSON.parse>;

const cases = hasPeers ? readdirSync(`${PEERS}cases`).filter((name) => name.startsWith("bpg-")) : [];
const published: Json = hasPeers ? readPeerFile("schemas/pulumi-names.json") : {};
const schemas: Json = hasPeers ? Object.values(readPeerFile("schemas/bpg.json").provider_schemas)[0] : {};

const secret = (value: unknown) => ({ "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", value });
const camel = (key: string) => key.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

/** A list of objects that the schema gives as a plain type, in the form of a block. */
function objectWithin(type: Json): Json {
  if (!Array.isArray(type) || type[0] === "map") return undefined;
  if (type[0] !== "object") return objectWithin(type[1]);
  return {
    attributes: Object.fromEntries(Object.keys(type[1]).map((key) => [key, { optional: true, type: type[1][key] }])),
  };
}

/**
 * The bridge's `MakeTerraformOutputs`, by the published names and bpg's own schema: a list of at most one is its item or
 * null, and a sensitive value is a secret even when it is null. Given `written`, it gives the program's inputs instead.
 */
function bridged(values: Json, block: Json, names: Json, written?: ReadonlySet<string>, base = ""): Json {
  const entries = Object.entries<Json>(values).flatMap(([key, value]) => {
    const [path, attribute, nested] = [base + key, block.attributes?.[key], block.block_types?.[key]];
    const isSettable = nested || attribute.optional || attribute.required;
    if (written && !(written.has(key) && isSettable && value !== null && value !== "" && value.length !== 0)) return [];
    const inner = nested?.block ?? attribute.nested_type ?? objectWithin(attribute.type);
    const object = (item: Json) => item && bridged(item, inner, names, written, `${path}.`);
    let result = value;
    if (inner && Array.isArray(value)) result = value.map(object);
    else if (inner?.nesting_mode === "map" && value) {
      result = Object.fromEntries(Object.entries(value).map(([slot, item]) => [slot, object(item)]));
    } else if (inner) result = object(value);
    if (names.single?.includes(path) && Array.isArray(result)) result = result[0] ?? null;
    if (path === "id" && typeof value === "number") result = String(value);
    const name = names.renamed?.[path] ?? camel(key);
    if (written && name === "id") return [];
    return [[name, attribute?.sensitive && !written ? secret(result) : result]];
  });
  return Object.fromEntries(entries);
}

/** The words that a resource's block in a configuration sets or opens. */
function wordsOf(hcl: string, type: string, name: string) {
  const body = hcl.split(`resource "${type}" "${name}"`)[1]?.split(/^\}/m)[0] ?? "";
  return new Set([...body.matchAll(/(\w+)"?\s*[={]/g)].map(([, word]) => word as string));
}

function* stackOf(state: Json, hcl: string, version: string) {
  for (const { mode, type, name, instances } of state.resources) {
    const found = Object.entries<Json>(published[version].resources).find(([, each]) => each.type === type);
    if (mode !== "managed" || !found) continue;
    const [[token, names], { block }] = [found, schemas.resource_schemas[type]];
    for (const { attributes } of instances) {
      const news = bridged(attributes, block, names, wordsOf(hcl, type, name));
      const notes = { __meta: '{"schema_version":"0"}', __pulumi_raw_state_delta: { obj: {} } };
      const olds = { ...bridged(attributes, block, names), ...notes };
      yield { token, name, id: String(attributes.id ?? "missing ID"), news, olds };
    }
  }
}

async function start(pkg: ReturnType<typeof droverPackage>, env: Json) {
  const runtime = new Runtime(provider, { env, log() {} });
  const handlers = handlersOf(new Plugin(runtime, pkg, { write() {}, flush: async () => {} }));
  const call = async (name: string, request: object): Promise<Json> =>
    handlers[name](create(ResourceProvider.method[name].input, request));
  await call("configure", {});
  return call;
}

describe.skipIf(!hasPeers)("a stack that the bridge left", () => {
  test.for(cases)("%s shows no change and gets no write, before and after a refresh", async (name) => {
    const { sim, env, text, json } = await asThePeerLeftIt(name);
    const own = droverPackage(catalog);
    let seen = 0;
    for (const version of ["v7.13.0", "v8.3.0"]) {
      const standIn = await start(bridgePackage(catalog, version.slice(1)), env);
      const ours = await start(own, env);
      for (const { token, name, id, news, olds } of stackOf(json("terraform.tfstate"), text("main.tf"), version)) {
        const member = token.split(":")[2];
        const heirs = own.resources.filter(({ aliases, bridged }) => bridged && aliases.includes(token));
        const heir = heirs.find((each) => [each.token, ...each.formerNames].some((at) => at.endsWith(`:${member}`)));
        for (const [call, type] of [
          [standIn, token],
          [ours, heir?.token],
        ] as const) {
          const urn = `urn:pulumi:dev::test::${type}::${name}`;
          const { inputs, failures } = await call("check", { urn, news, olds: { ...news, __defaults: [] } });
          expect.soft(failures, urn).toEqual([]);
          const expectNoChange = async (stored: Json) => {
            await call("check", { urn, news, olds: news });
            const { changes, diffs } = await call("diff", { urn, id, olds: stored, news: inputs });
            expect.soft([Changes[changes], diffs ?? []], urn).toEqual(["NONE", []]);
          };
          await expectNoChange(olds);
          const fresh = await call("read", { urn, id, properties: olds, inputs });
          expect.soft(fresh.id, urn).toBe(id);
          await expectNoChange(fresh.properties);
          seen++;
        }
      }
    }
    expect([seen > 0, writesTo(sim)]).toEqual([true, []]);
  });
});
