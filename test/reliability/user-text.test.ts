// Every text attribute of every guest dialect is given text that tries to add an option, a config line or a path segment.
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import type { Attributes, Type } from "../../src/schema/attributes.ts";
import { formatPath, isList, isValues, type Path, type Value, valueAt } from "../../src/schema/values.ts";
import { type LoggedRequest, startSimulator } from "../../src/simulator/index.ts";
import { cleanUp } from "../support/cleanup.ts";
import { clusterFor } from "../support/cluster.ts";
import { asRoot } from "../support/guests.ts";
import { Failure } from "../support/life-cycle.ts";
import { CONTAINERS, type Dialect, oneRun, tenAtOnce, VMS } from "./dialects.ts";

const EXPERIMENTAL: readonly Dialect[] = [
  { type: "proxmox_virtual_environment_vm2", blank: ({ node }) => ({ node_name: node }) },
  {
    type: "proxmox_cloned_vm",
    blank: ({ node }) => ({ node_name: node, started: false, clone: { source_vm_id: 9000 } }),
  },
];

/** The parameters in which a comma starts another option. The server judges all others whole. */
const PROPERTY_STRING =
  /^([a-z]+\d+|agent|amd-sev|boot|cicustom|cpu|features|intel-tdx|ivshmem|machine|memory|rootfs|spice_enhancements|startup|vga|watchdog)$/;
/** What the user writes in Proxmox's own syntax, options and all. */
const RAW = /^(extra_config\..*|ipconfig\d+|cicustom|startup|boot|machine)$/;
/** Telmate's users write `host,hidden=1` as the CPU type, having no other way to say it. */
const RAW_IN_TELMATE = /^(cpu_type|cpu\W+0\W+type)$/;

const SLOTS = ["scsi0", "net0", "ide0", "mp0", "hostpci0", "usb0", "numa0", "serial0", "virtiofs0", "dev0", "tablet"];

interface Leaf {
  readonly path: Path;
  /** What its objects need beside it. */
  readonly beside: readonly (readonly [Path, Value])[];
}

/** Likely values, of which the first that a declaration takes stands in for a sound one. */
const LIKELY = [
  "local-lvm",
  "scsi1",
  "net1",
  "1G",
  "/srv/a",
  "local:iso/tiny.iso",
  "0000:01:00.0",
  "hostpci0",
  "a",
  "1",
];

function soundValue({ type, oneOf, min, check }: Attributes[string]): Value {
  if (type.kind === "number") return oneOf?.[0] ?? min ?? 1;
  if (type.kind !== "string") return type.kind === "boolean" ? true : null;
  return oneOf?.[0] ?? LIKELY.find((text) => !check?.(text)) ?? "a";
}

function isLaterSlot(name: string) {
  return /^ipconfig[1-9]/.test(name);
}

function leavesOf(attributes: Attributes, base: Path = [], outer: Leaf["beside"] = []): Leaf[] {
  const entries = Object.entries(attributes).filter(([name, each]) => !each.output && !each.like && !isLaterSlot(name));
  const required = entries.filter(([, each]) => each.required);
  const beside = [...outer, ...required.map(([name, each]) => [[...base, name], soundValue(each)] as const)];
  return entries.flatMap(([name, attribute]) => {
    const within = (type: Type, path: Path): Leaf[] => {
      if (type.kind === "object") return leavesOf(type.attributes, path, beside);
      if (!("element" in type)) {
        return type.kind === "string" ? [{ path, beside: [...beside, [path, soundValue(attribute)]] }] : [];
      }
      const step = type.kind === "map" ? (SLOTS.find((slot) => !attribute.checkKey?.(slot)) ?? "a") : 0;
      return within(type.element, [...path, step]);
    };
    return within(attribute.type, [...base, name]);
  });
}

function withValue(root: Value, [step, ...rest]: Path, value: Value): Value {
  if (step === undefined) return value;
  const inner = withValue(valueAt(root, step), rest, value);
  return typeof step === "number"
    ? [inner, ...(isList(root) ? root.slice(1) : [])]
    : { ...(isValues(root) && root), [step]: inner };
}

/** What a request does that only the text's author can have meant. */
function offences({ method, path, params }: LoggedRequest, raw: ReadonlySet<string>): string[] {
  const added = Object.entries(params).flatMap(([name, value]) => {
    const mark = /(?:^|[,\n])\s*(zz\d+)\s*[=:]/.exec(PROPERTY_STRING.test(name) ? String(value) : "")?.[1];
    return /zz\d/.test(name) || (mark && !raw.has(mark)) ? [`${name}=${value}`] : [];
  });
  const segments = path.replace(/\/content\/.*/, "").split("/");
  const astray = segments.some((segment) => /^(\.\.|zz\d+)$/.test(segment));
  return [...added, ...(astray ? [`${method} ${path}`] : [])];
}

const tricks = (mark: string) => [
  `,${mark}=1`,
  `\n${mark}: 1`,
  `/../${mark}`,
  `%2C${mark}%3D1`,
  `&${mark}=1`,
  `%2F..%2F${mark}`,
];

describe.each([...VMS, ...CONTAINERS, ...EXPERIMENTAL])("text in a $type", ({ type, blank }) => {
  it("adds no option and alters no path", async () => {
    // Not held to the API schema: some of this text is the server's to refuse.
    const sim = await startSimulator({ timeScale: 0.001 });
    cleanUp(() => sim.close());
    const run = oneRun((await clusterFor({ sim, env: asRoot(sim) })).env);
    const runtime = await run.start();
    const leaves = leavesOf((await runtime.resource(type)).attributes);
    const picks = fc.sample(fc.integer({ min: 1, max: 5 }), { seed: 11, numRuns: leaves.length });
    const raw = new Set<string>();
    // A create carries every setting. It is logged and turned down, which spares its task.
    sim.faults.add({ kind: "error", method: "POST", path: "*/qemu", status: 400, times: Number.POSITIVE_INFINITY });
    sim.faults.add({ kind: "error", method: "POST", path: "*/lxc", status: 400, times: Number.POSITIVE_INFINITY });
    const refusal = (error: unknown) => {
      if (!(error instanceof Failure) || error.message.includes("Internal error")) throw error;
    };

    await tenAtOnce(leaves, async ({ path, beside }, index) => {
      const mark = `zz${index}`;
      const name = formatPath(path);
      if (RAW.test(name) || (type === "proxmox_vm_qemu" && RAW_IN_TELMATE.test(name))) raw.add(mark);
      const sound = beside.reduce<Value>(
        (config, [at, value]) => (valueAt(config, ...at) === null ? withValue(config, at, value) : config),
        blank({ name: `web-${index}`, node: "pve", running: false }),
      );
      for (const pick of [0, picks[index] ?? 0]) {
        const config = withValue(sound, path, `${valueAt(sound, ...path) ?? "a"}${tricks(mark)[pick]}`);
        if (isValues(config)) await run.create(type, config).catch(refusal);
      }
    });
    for (const trick of tricks("zz0")) {
      for (const id of [`100${trick}`, `pve${trick}/100`, `pve${trick}/qemu/100`])
        await run.import(type, id).catch(refusal);
    }

    expect(sim.requests.flatMap((request) => offences(request, raw))).toEqual([]);
    // The texts did get as far as the server, where that is harmless.
    expect(JSON.stringify(sim.requests)).toMatch(/zz\d/);
  });
});
