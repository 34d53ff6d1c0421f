/** Holds the simulator's own routes and parameters to Proxmox's API schema. */
import { describe, expect, test } from "vitest";
import { areas } from "../../src/simulator/api/index.ts";
import { isPrivileged } from "../../src/simulator/http/workers.ts";
import { apiSchema, hasApiSchema, isOptional, propertyOf } from "../support/api-schema.ts";

/** The simulator follows the source of 9.2, which has these beyond the schema of 9.1. */
const NEWER_THAN_SCHEMA = [/\/token\/\{\}: regenerate is not/, /\.idmap is not/, / audiences is not/];

/** Parameters that the simulator refuses as unknown. */
const NOT_SIMULATED = [/\/log: download is missing/];

/** Limits that the simulator states as 9.2 does. The published schemas leave them to a format or to the handler. */
const STATED_LATER = [/\/cluster\/sdn\S*: (zone|vnet) has maxLength 8/];
const STATED_IN_9 = [/\/cluster\/sdn\S*: (tag|vrf-vxlan|asn) has (min|max)/];

const shape = (key: string) => key.replace(/\{[^}]+\}/g, "{}");
const inVersion = (pve: 8 | 9) => (declared) => (declared.only ?? pve) === pve;

function paramDifferences(name: string, ours, theirs, pve: 8 | 9): string[] {
  const values = typeof ours.values === "function" ? ours.values(pve) : ours.values;
  const number = (value) => (value === undefined ? undefined : Number(value));
  const facts = {
    type: [ours.type, theirs.type ?? "string"],
    values: [values?.toSorted().join(), theirs.enum?.map(String).sort().join()],
    maxLength: name === "delete" ? [] : [ours.maxLength, theirs.maxLength],
    ...(theirs.format !== "pve-vmid" && {
      min: [ours.min, number(theirs.minimum ?? theirs.min)],
      max: [ours.max, number(theirs.maximum ?? theirs.max)],
    }),
  };
  const own = Object.entries(facts)
    .filter(([, [a, b]]) => a !== b)
    .map(([fact, [a, b]]) => `${name} has ${fact} ${a}, not ${b}`);
  const nested = ours.options && typeof theirs.format === "object";
  return nested ? [...own, ...setDifferences(`${name}.`, ours.options, theirs.format, pve)] : own;
}

function setDifferences(prefix: string, ours, theirs, pve: 8 | 9, inPath = ""): string[] {
  const names = Object.keys(ours).filter((name) => inVersion(pve)(ours[name]));
  const found = names.flatMap((name) => {
    if (inPath.includes(`{${name}`)) return [];
    const property = propertyOf(theirs, name);
    const label = prefix + (theirs[name] ? name : name.replace(/\d+$/, "[n]"));
    if (!property) return [`${label} is not in the schema`];
    if (property.alias) return [];
    const needed = !isOptional(property);
    const presence = !!ours[name].required === needed ? [] : [`${label} should be ${needed ? "required" : "optional"}`];
    return [...presence, ...paramDifferences(label, ours[name], property, pve)];
  });
  const missing = Object.keys(theirs).filter(
    (name) => !theirs[name].alias && !inPath.includes(`{${name}}`) && !names.includes(name.replace("[n]", "0")),
  );
  return [...found, ...missing.map((name) => `${prefix}${name} is missing`)];
}

describe.skipIf(!hasApiSchema)("the simulator's declarations (needs ../shared/pve-api)", () => {
  test.each([8, 9] as const)("agree with the schema of PVE %i", (pve) => {
    const schema = apiSchema(pve);
    const keys = new Map(Object.keys(schema).map((key) => [shape(key), key]));
    const routes = areas.flatMap((area) => area.routes).filter(inVersion(pve));

    const differences = routes.flatMap(({ method, path, params }) => {
      const route = shape(`${method} ${path}`);
      const key = keys.get(route);
      const lines = key
        ? setDifferences("", params, schema[key].parameters?.properties ?? {}, pve, `${key} ${path}`)
        : ["the endpoint is not in the schema"];
      return lines.map((line) => `${route}: ${line}`);
    });

    const excused = (line: string) =>
      [...NOT_SIMULATED, ...STATED_LATER, ...(pve === 9 ? NEWER_THAN_SCHEMA : STATED_IN_9)].some((pattern) =>
        pattern.test(line),
      );
    expect([...new Set(differences)].filter((line) => !excused(line))).toEqual([]);
  });

  test("hand the same calls to the privileged daemon", () => {
    const schema = new Map(Object.entries(apiSchema(9)).map(([key, method]) => [shape(key), method]));
    const routes = areas.flatMap((area) => area.routes).filter(inVersion(9));

    const differing = routes.filter(
      (route) => isPrivileged(route) !== Boolean(schema.get(shape(`${route.method} ${route.path}`))?.protected),
    );

    expect(differing.map(({ method, path }) => `${method} ${path}`)).toEqual([]);
  });
});
