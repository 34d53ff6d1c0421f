// A resource's whole life, generated from sample values and checked on the server, on each Proxmox version:
//
//   describeLifeCycle("proxmox_virtual_environment_group", {
//     config: { group_id: "ops" },
//     samples: { group_id: "dev", comment: "Night shift" },
//   });
import { describe, expect, it } from "vitest";
import type { Declaration } from "../../src/objects/index.ts";
import { fillPath } from "../../src/objects/template.ts";
import type { Gate } from "../../src/objects/versions.ts";
import { provider } from "../../src/provider/provider.ts";
import { atLeast } from "../../src/pve/api.ts";
import { type Attributes, nestedAttributes } from "../../src/schema/attributes.ts";
import type { ResourceType } from "../../src/schema/resource.ts";
import { isValues, type Value, type Values } from "../../src/schema/values.ts";
import { type Simulator, SimulatorError } from "../../src/simulator/index.ts";
import { type DriverOptions, driver, type Instance } from "./driver.ts";

type Json = ReturnType<typeof JSON.parse>;

interface SampleOptions {
  /** Attributes that must change with it; null removes one. They count as exercised. */
  readonly with?: Values;
  /** What the server's view must then match. Without it, the view must change and show the value's texts and numbers. */
  readonly holds?: Json;
  /** The one major version to try it on. */
  readonly only?: 8 | 9;
  /** The server cannot undo it, so going back is not checked. */
  readonly stays?: boolean;
}

class Sample {
  constructor(
    readonly value: Value,
    readonly options: SampleOptions = {},
    readonly next?: Sample,
  ) {}

  /** A further value for the same attribute. */
  or(value: Value, options?: SampleOptions): Sample {
    return new Sample(this.value, this.options, this.next?.or(value, options) ?? new Sample(value, options));
  }
}

export const sample = (value: Value, options?: SampleOptions) => new Sample(value, options);

export interface LifeCycle {
  /** Tells several life cycles of one type apart. */
  readonly title?: string;
  /** The smallest configuration. */
  readonly config: Values;
  /** Another value for each input. Each is set, drifts, and is then taken back, which unsets an optional one. */
  readonly samples: Readonly<Record<string, Value | Sample>>;
  /** Inputs that leave no trace on the object, or that another test exercises, each with the reason. */
  readonly clientSide?: Readonly<Record<string, string>>;
  /** Both, unless given. On a version that the declaration excludes, the plan must be refused. */
  readonly versions?: readonly (8 | 9)[];
  readonly cluster?: DriverOptions;
  /** Log in as root@pam with a password, not with the token. */
  readonly asRoot?: boolean;
  setup?(sim: Simulator, pve: 8 | 9): Promise<unknown>;
  /** What the server holds: undefined, or a refusal, if nothing. By default, the GET that the declaration names. */
  view?(sim: Simulator, state: Json): Promise<unknown>;
  /** Keys of the view that change on their own. `digest` always does. */
  readonly volatile?: readonly string[];
  /** Destroying it leaves it on the server. By default, true of singletons. */
  readonly permanent?: boolean;
  /** An edit that would lose data is refused, and is then made by tainting it. */
  readonly guardsData?: boolean;
}

type Subject = ResourceType<unknown> & { readonly declaration?: Declaration };

export function describeLifeCycle(type: string, spec: LifeCycle) {
  const load = async (): Promise<Subject> =>
    (await provider.resources[type]?.()) ?? expect.fail(`There is no ${type}.`);
  describe([type, spec.title].filter(Boolean).join(", "), () => {
    it("has every input exercised, or listed as client-side", async () => {
      expect(unexercised((await load()).attributes, spec)).toEqual([]);
    });
    for (const pve of spec.versions ?? ([8, 9] as const)) {
      it(`lives its life on PVE ${pve}`, async () => new Life(type, await load(), spec, pve).live());
    }
  });
}

function samplesOf({ samples }: LifeCycle): [string, Sample][] {
  const chain = (first?: Sample): Sample[] => (first ? [first, ...chain(first.next)] : []);
  return Object.entries(samples).flatMap(([name, given]) =>
    chain(given instanceof Sample ? given : sample(given)).map((each): [string, Sample] => [name, each]),
  );
}

function unexercised(attributes: Attributes, spec: LifeCycle): string[] {
  const walk = (declared: Attributes, given: readonly Values[], base: string): string[] =>
    Object.entries(declared).flatMap(([name, attribute]) => {
      const path = base + name;
      // test/reliability/every-secret.test.ts exercises every twin.
      if (declared[name.replace(/_version$/, "")]?.twin) return [];
      if (attribute.output || (path === "id" && !attribute.required) || spec.clientSide?.[path]) return [];
      const values = given.flatMap((each) => (name in each ? [each[name] ?? null] : []));
      if (values.length === 0) return [path];
      const within = [...values, ...(base ? [] : [spec.config[name] ?? null])].flat().filter(isValues);
      const objects = attribute.type.kind === "map" ? within.flatMap(Object.values).filter(isValues) : within;
      return walk(nestedAttributes(attribute.type) ?? {}, objects, `${path}.`);
    });
  return walk(
    attributes,
    samplesOf(spec).map(([name, { value, options }]) => ({ ...options.with, [name]: value })),
    "",
  );
}

/** The texts and numbers within a value, but for those that a codec respells. */
function literals(attributes: Attributes, values: Values): string[] {
  const within = (value: Value, nested?: Attributes): string[] => {
    if (value === null || typeof value === "boolean") return [];
    if (typeof value !== "object") return [String(value)];
    return nested && isValues(value)
      ? literals(nested, value)
      : Object.values(value).flatMap((each) => within(each, nested));
  };
  return Object.entries(values).flatMap(([name, value]) => {
    const attribute = attributes[name];
    if (!attribute || value === null || (attribute.codec && !attribute.codec.encode(value).includes(String(value))))
      return [];
    const items = attribute.type.kind === "map" ? Object.values(value ?? {}) : value;
    return within(items, nestedAttributes(attribute.type));
  });
}

class Life {
  cluster!: Awaited<ReturnType<typeof driver>>;
  version = { major: 0, minor: 0, text: "" };
  hasMendedDrift = false;

  constructor(
    readonly type: string,
    readonly subject: Subject,
    readonly spec: LifeCycle,
    readonly pve: 8 | 9,
  ) {}

  async live() {
    const { type, spec, pve, subject } = this;
    await this.connect();
    if (!this.has(subject.declaration)) return this.expectRefusal(spec.config, subject.declaration);
    const resource = await this.cluster.create(type, spec.config);
    expect(await this.view(resource.state), "after create").toBeDefined();
    await resource.expectEmptyPlan();
    await this.expectImport(resource);
    await this.expectDataSource(resource);
    for (const [name, each] of samplesOf(spec).filter(([, { options }]) => (options.only ?? pve) === pve)) {
      await this.exercise(resource, name, each).catch((error) => {
        throw Object.assign(error, { message: `With ${name} = ${JSON.stringify(each.value)}: ${error.message}` });
      });
    }
    await this.expectMove(resource);
    await this.expectKeptUnseen(resource);
    await this.expectOtherClusterSpared(resource);
    await this.expectEnd(resource);
  }

  async connect() {
    const { spec, pve } = this;
    this.cluster = await driver({ ...spec.cluster, pve });
    const { sim, env } = this.cluster;
    const login = {
      PROXMOX_VE_API_TOKEN: undefined,
      PROXMOX_VE_USERNAME: "root@pam",
      PROXMOX_VE_PASSWORD: sim.password,
    };
    if (spec.asRoot) Object.assign(env, login);
    await spec.setup?.(sim, pve);
    // One provider process serves the whole life: a new one for each of its hundreds of runs is mostly handshakes.
    const runtime = await this.cluster.start();
    this.cluster.start = async () => runtime;
    const { version: text } = await sim.call<{ version: string }>("GET", "/version");
    this.version = { major: pve, minor: Number(text.split(".")[1]), text };
  }

  has({ since, until }: Gate = {}) {
    return (!since || atLeast(this.version, since)) && !(until && atLeast(this.version, until));
  }

  async expectRefusal(config: Values, { since, until }: Gate = {}) {
    const { text } = await this.cluster.resource(this.type).planFailing(config);
    expect(text).toContain(`Proxmox VE ${since && !atLeast(this.version, since) ? since : until}`);
  }

  /** Whether no read can tell this attribute. */
  isHidden(name: string) {
    const { sensitive, writeOnly } = this.subject.attributes[name] ?? {};
    const versions = this.subject.attributes[name.replace(/_version$/, "")]?.writeOnly;
    const listed = this.subject.declaration?.unreadable?.includes(name) || this.spec.clientSide?.[name];
    return Boolean(sensitive || writeOnly || versions || listed);
  }

  async view(state: Json): Promise<Json> {
    const held = await (this.spec.view ?? this.declaredView)(this.cluster.sim, state).catch((error) => {
      if (!(error instanceof SimulatorError)) throw error;
    });
    const noise = ["digest", ...(this.spec.volatile ?? [])];
    const steady = (key: string, value: unknown) => (noise.includes(key) || value === "" ? undefined : value);
    return held === undefined ? undefined : JSON.parse(JSON.stringify(held, steady));
  }

  declaredView = async (sim: Simulator, state: Json) => {
    const { path, listed, readParams, attributes } = this.subject.declaration ?? expect.fail("It needs a `view`.");
    const held = await sim.call<Json>("GET", fillPath(listed?.path ?? path, state), readParams);
    const isIt = (row: Json) =>
      listed?.by.every((name) => `${row[attributes[name]?.api || name]}` === `${state[name]}`);
    return listed ? held.find(isIt) : held;
  };

  /** The same object in someone else's hands, whose changes the resource meets as drift. */
  stranger({ state, private: data, version }: Instance) {
    return Object.assign(this.cluster.seed(this.type, state, version), { private: data });
  }

  async exercise(resource: Instance, name: string, { value, options }: Sample) {
    const { spec, subject } = this;
    const config = { ...spec.config, ...options.with, [name]: value };
    const gate = Object.keys({ [name]: 0, ...options.with })
      .map((each) => subject.attributes[each])
      .find((each) => !this.has(each));
    if (gate) return this.expectRefusal(config, gate);

    const [old, before, seen] = [resource.state, await this.view(resource.state), this.cluster.sim.requests.length];
    const plan = await this.edit(resource, config);
    const replaced = plan.action === "replace";
    expect(["update", "replace"]).toContain(plan.action);
    const after = await this.view(resource.state);
    const moved = subject.id?.(old) !== subject.id?.(resource.state);
    if (moved && !this.isPermanent) expect(await this.view(old), "the replaced one").toBeUndefined();
    this.expectHeld(name, value, options, moved ? undefined : before, after, seen);
    await resource.expectEmptyPlan();
    if (this.pve === 9) await this.expectImport(resource);

    // Taking the value back unsets it, and is drift to the state from before.
    const unaware = this.stranger(resource);
    await this.edit(resource, spec.config);
    await resource.expectEmptyPlan();
    if (options.stays || this.isKept(name)) return;
    expect(await this.view(resource.state), "after taking it back").toEqual(before);
    if (replaced || moved || this.isHidden(name)) return;
    expect((await unaware.plan(config)).action, "the plan after drift").not.toBe("none");
    if (this.hasMendedDrift) return;
    this.hasMendedDrift = true;
    await unaware.apply(config);
    expect(await this.view(unaware.state), "after mending drift").toEqual(after);
    await unaware.apply(spec.config);
  }

  async edit(resource: Instance, config: Values) {
    const refusal = this.spec.guardsData && (await resource.plan(config).then(() => "", String));
    if (refusal) expect(refusal).toContain("taint the resource");
    resource.tainted = Boolean(refusal);
    return resource.apply(config);
  }

  isKept(name: string) {
    return this.subject.declaration?.kept?.includes(name) && !(name in this.spec.config);
  }

  get isPermanent() {
    const { declaration } = this.subject;
    return this.spec.permanent ?? Boolean(declaration && !declaration.collection && !declaration.send?.delete);
  }

  expectHeld(name: string, value: Value, { holds }: SampleOptions, before: Json, after: Json, seen: number) {
    expect(after, "on the server").toBeDefined();
    if (holds) return expect(after).toMatchObject(holds);
    const writes = this.cluster.sim.requests.slice(seen).filter(({ method }) => method !== "GET");
    const hidden = this.isHidden(name);
    if (hidden) expect(writes).not.toEqual([]);
    else expect(after, "on the server").not.toEqual(before);
    // What names the object may show only in the path that it was found by.
    const evidence = JSON.stringify(hidden || before === undefined ? [after, writes] : after);
    for (const literal of literals(this.subject.attributes, { [name]: value })) {
      expect(evidence).toContain(JSON.stringify(literal).slice(1, -1));
    }
  }

  async expectImport(resource: Instance) {
    const { subject } = this;
    if (!subject.import) return;
    const imported = await this.cluster.import(this.type, subject.id?.(resource.state) ?? resource.state.id);
    const plan = await imported.plan(resource.config);
    const unknowable = (name: string) => {
      const { api, volatile } = subject.attributes[name] ?? {};
      return this.isHidden(name) || volatile || (api === false && name !== "id");
    };
    expect(plan.replace, "replacement after import").toEqual([]);
    expect(
      plan.changed.filter((path) => !unknowable(path.split(/[.[]/)[0] ?? "")),
      "after import",
    ).toEqual([]);
  }

  /** The data source of the same name tells what the resource does. */
  async expectDataSource({ state }: Instance) {
    const source = await provider.dataSources[this.type]?.();
    if (!source) return;
    const inputs = Object.keys(source.attributes).filter((name) => source.attributes[name]?.required);
    const keys =
      inputs.length > 0
        ? inputs
        : Object.keys(this.spec.config).filter((name) => source.attributes[name]?.output === false);
    const read = await this.cluster.data(this.type, Object.fromEntries(keys.map((name) => [name, state[name]])));
    const told = Object.keys(this.spec.config).filter((name) => name in read && !this.isHidden(name));
    for (const name of told.filter((each) => typeof state[each] !== "object"))
      expect(read[name], name).toEqual(state[name]);
  }

  async expectMove(resource: Instance) {
    const short = this.type.replace("_virtual_environment_", "_");
    const long = short.replace("proxmox_", "proxmox_virtual_environment_");
    if (!provider.resources[short] || !provider.resources[long] || short === "proxmox_pool") return;
    const old = Object.assign(this.stranger(resource), { type: long });
    await old.move(short);
    await old.expectEmptyPlan(this.spec.config);
  }

  /** It stays in the state for a login with no privileges, on storages that are away, and behind a node that is down. */
  async expectKeptUnseen({ state, private: data, version, config }: Instance) {
    const { sim } = this.cluster;
    const expectKept = async (why: string, env = {}) => {
      const copy = Object.assign((await driver({ sim, env })).seed(this.type, state, version), { private: data });
      await copy.expectEmptyPlan(config).catch((error) => {
        throw Object.assign(error, { message: `${why}: ${error.message}` });
      });
      return copy;
    };
    await sim.call("POST", "/access/users", { userid: "blind@pve" });
    const { value } = await sim.call<{ value: string }>("POST", "/access/users/blind@pve/token/run");
    const blind = await expectKept("With no privileges", { PROXMOX_VE_API_TOKEN: `blind@pve!run=${value}` });
    if (!this.isPermanent) await blind.destroyFailing();
    await sim.call("DELETE", "/access/users/blind@pve");

    const storages = await sim.call<{ storage: string }[]>("GET", "/storage");
    for (const { storage } of storages) sim.faults.setStorageAway(storage, true);
    await expectKept("With every storage away");
    for (const { storage } of storages) sim.faults.setStorageAway(storage, false);

    if (this.pve === 8 || !sim.cluster.nodes.has("pve3")) return;
    const endpoint = await sim.endpointOf("pve3");
    for (const node of ["pve", "pve2"]) sim.faults.setOnline(node, false);
    await expectKept("With its node down", { PROXMOX_VE_ENDPOINT: endpoint });
    for (const node of ["pve", "pve2"]) sim.faults.setOnline(node, true);
    await sim.settle();
  }

  async expectOtherClusterSpared({ state, private: data, version, config }: Instance) {
    expect(state.cluster_id).toBe(this.cluster.sim.cluster.authorityId);
    const { sim, env } = this.cluster;
    const elsewhere = (await driver({ sim, env })).seed(this.type, { ...state, cluster_id: "another" }, version);
    elsewhere.private = data;
    const seen = sim.requests.length;
    for (const report of [await elsewhere.planFailing(config), await elsewhere.destroyFailing({ refresh: false })])
      expect(report.text).toContain("leads to another cluster");
    expect(sim.requests.slice(seen).filter(({ path }) => !/certificates\/info|ticket/.test(path))).toEqual([]);
  }

  async expectEnd(resource: Instance) {
    const { state } = resource;
    if (!this.isPermanent) {
      await this.stranger(resource).destroy();
      await this.stranger(resource).destroy({ refresh: false });
      expect((await resource.apply()).action, "after deletion by hand").toBe("create");
      expect(await this.view(resource.state), "after creating it again").toBeDefined();
    }
    await resource.destroy();
    expect(resource.state).toBeNull();
    if (!this.isPermanent) expect(await this.view(state), "after destroy").toBeUndefined();
  }
}
