// Every argument of a block is set, imported, changed, drifted and unset, and each time the server is asked.
import { expect } from "vitest";
import { type Attribute, type Attributes, nestedAttributes } from "../../src/schema/attributes.ts";
import { formatPath, isList, valueAt } from "../../src/schema/values.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import type { Driver } from "../support/driver.ts";
import { onServer, parts } from "../support/guests.ts";

/** Where an argument lands and as what, written down apart from the declarations. */
export interface Sample {
  /** `key`, `key.option`, or in a device `.option`. By default, the argument's own name. */
  readonly at?: string;
  readonly values?: readonly [unknown, unknown];
  /** The server's text for each value, if that is not the value itself. */
  readonly held?: readonly [string, string];
  /** What no text means. */
  readonly absent?: string;
  /** The text once the argument is gone, if not `absent`. */
  readonly unset?: string;
  readonly stays?: boolean;
  /** Picks its part of a list. */
  readonly pick?: RegExp;
  /** A drift cannot be staged by writing the key back, so it is tried apart from those where it can. */
  readonly apart?: boolean;
}

export interface Scenario {
  /** The block's path without indexes, or `""` for the top level. */
  readonly block: string;
  /** The device's key. */
  readonly key?: string;
  /** What the block needs, and what the resource needs beside it. */
  readonly own?: object;
  readonly beside?: object;
  readonly only?: readonly string[];
  readonly except?: readonly string[];
  readonly samples?: Readonly<Record<string, Sample>>;
}

export interface Subject {
  readonly type: string;
  readonly attributes: Attributes;
  readonly base: object;
  readonly samples: Readonly<Record<string, Sample>>;
  readonly scenarios: readonly Scenario[];
}

interface Leaf extends Sample {
  readonly path: (string | number)[];
  readonly key: string;
  readonly option?: string;
  readonly values: readonly [unknown, unknown];
}

/** The arguments that users can set, with one slot standing for its bus. */
export function settable(attributes: Attributes, base: string[] = []): string[] {
  return Object.entries(attributes).flatMap(([name, each]) => {
    if (each.output || each.like || (name === "id" && base.length === 0)) return [];
    return each.syntax === "block"
      ? settable(nestedAttributes(each.type) ?? {}, [...base, name])
      : [[...base, name].join(".")];
  });
}

function defaultValues({ type, default: given }: Attribute, index: number): readonly [unknown, unknown] | undefined {
  if (type.kind === "boolean") return [!given, !!given];
  return type.kind === "number" ? [20 + index, 60 + index] : undefined;
}

export function leavesOf(subject: Subject, scenario: Scenario, clientSide: readonly string[]): Leaf[] {
  const steps = scenario.block.split(".").filter(Boolean);
  const inner = steps.reduce((all, step) => nestedAttributes(all[step].type) ?? {}, subject.attributes);
  const names = settable(inner).filter(
    (name) => !name.includes(".") && !clientSide.includes([...steps, name].join(".")),
  );
  const chosen = (scenario.only ?? names).filter((name) => !scenario.except?.includes(name));
  return chosen.map((name, index) => {
    const sample = scenario.samples?.[name] ?? subject.samples[name] ?? {};
    const [key, option] = (sample.at ?? (scenario.key ? `.${name}` : name)).split(".");
    const values = sample.values ?? defaultValues(inner[name], index);
    if (!values) throw new Error(`${subject.type} ${scenario.block} ${name} needs sample values`);
    const absent = sample.absent ?? (typeof values[0] === "boolean" && !sample.held ? "0" : "");
    const path = [...steps.flatMap((step) => [step, 0]), name];
    return { ...sample, path, key: key || (scenario.key ?? ""), option, values, absent };
  });
}

/** Arguments that set the same thing go in different rounds. */
export function roundsOf(leaves: readonly Leaf[]): Leaf[][] {
  const rounds: Leaf[][] = [];
  for (const leaf of leaves) {
    const clashes = (other: Leaf) =>
      other.apart !== leaf.apart ||
      (other.key === leaf.key && other.option === leaf.option && !(other.pick && leaf.pick));
    const round = rounds.find((each) => !each.some(clashes));
    if (round) round.push(leaf);
    else rounds.push([leaf]);
  }
  return rounds;
}

/** Some arguments of one block. */
export interface Round {
  readonly scenario: Scenario;
  readonly leaves: Leaf[];
}

/** What two rounds cannot share on one guest: keys, a list, and its one cloud-init drive. */
function claims({ scenario, leaves }: Round): string[] {
  const steps = scenario.block.split(".");
  return [
    ...leaves.map(({ key }) => key),
    steps[0] === "disks" ? steps[2] : steps[0],
    ...steps.filter((step) => step === "cloudinit"),
  ];
}

/** Rounds that have nothing in common share a guest, since most of the cost is in the runs. */
export function batchesOf(rounds: readonly Round[]): Round[][] {
  const batches: Round[][] = [];
  const isAlone = ({ scenario }: Round) => scenario.block === "" || scenario.beside !== undefined;
  for (const round of rounds) {
    const clashes = (other: Round) =>
      isAlone(other) ||
      other.leaves[0].apart !== round.leaves[0].apart ||
      claims(other).some((each) => claims(round).includes(each));
    const batch = isAlone(round) ? undefined : batches.find((each) => !each.some(clashes));
    if (batch) batch.push(round);
    else batches.push([round]);
  }
  return batches;
}

function put(outer, [step, ...rest]: (string | number)[], value: unknown) {
  if (step === undefined) return value;
  return typeof step === "number"
    ? [put(outer?.[0], rest, value)]
    : { ...outer, [step]: put(outer?.[step], rest, value) };
}

/** What the server holds, read without the provider's parser. */
function held(config, { key, option, pick, absent }: Leaf) {
  const all = parts(config[key]);
  const card = Object.entries(all).find(([, value]) => /^(\w\w:){5}\w\w$/.test(value));
  const derived = {
    "@storage": all[""]?.split(":")[0],
    "@format": /\.(\w+)$/.exec(all[""] ?? "")?.[1],
    "@model": card?.[0],
    "@mac": card?.[1],
  };
  const main = /^(?:file|current|cputype|enabled|type|host|source|device)$/.test(option ?? "") ? all[""] : undefined;
  const raw = option === undefined ? config[key]?.toString().trim() : (derived[option] ?? all[option] ?? main);
  const text = all.base64 && option !== "uuid" && raw ? Buffer.from(raw, "base64").toString() : raw;
  return (pick ? pick.exec(text ?? "")?.[0] : text) || absent;
}

/** A state as the engines would write it down as a configuration. */
export function asConfiguration(attributes: Attributes, state) {
  const inputs = Object.entries(attributes).filter(
    ([name, each]) => !each.output && !(name === "id" && "timeouts" in attributes),
  );
  return Object.fromEntries(
    inputs.map(([name, each]) => {
      const value = state[name];
      return [
        name,
        each.syntax === "block" && isList(value)
          ? value.map((item) => asConfiguration(nestedAttributes(each.type) ?? {}, item))
          : value,
      ];
    }),
  );
}

export async function tryBatch(cluster: Driver & { sim: Simulator }, subject: Subject, batch: Round[], more = {}) {
  const { type, attributes } = subject;
  const [{ scenario }] = batch;
  const leaves = batch.flatMap((round) => round.leaves);
  const blocks = batch
    .map((round) => ({ ...round.scenario, path: round.leaves[0].path.slice(0, -1) }))
    .filter(({ path }) => path.length > 0);
  const outer = { ...subject.base, ...scenario.beside, ...more };
  const bare = blocks.reduce((all, { path, own }) => put(all, path, { ...own }), outer);
  const config = (index: number) => leaves.reduce((all, leaf) => put(all, leaf.path, leaf.values[index]), bare);
  const guest = await cluster.create(type, config(0));
  const id = guest.state.container ?? guest.state.id;
  const server = onServer(cluster.sim, id.split("/").at(-1));
  const read = async () => {
    const now = await server.config();
    return Object.fromEntries(leaves.map((leaf) => [formatPath(leaf.path), held(now, leaf)]));
  };
  const spell = (leaf: Leaf, index: number) =>
    leaf.held?.[index] ??
    String(typeof leaf.values[index] === "boolean" ? Number(leaf.values[index]) : leaf.values[index]);
  const expected = (text: (leaf: Leaf) => string) =>
    Object.fromEntries(leaves.map((leaf) => [formatPath(leaf.path), text(leaf)]));

  expect(await read(), "set").toEqual(expected((leaf) => spell(leaf, 0)));
  await guest.expectEmptyPlan();
  const original = await server.config();

  const imported = await cluster.import(type, guest.state.container ? `${id}/${scenario.key}` : id);
  await imported.expectEmptyPlan(config(0));
  await imported.expectEmptyPlan(asConfiguration(attributes, imported.state));

  expect((await guest.apply(config(1))).action).toBe("update");
  expect(await read(), "changed").toEqual(expected((leaf) => spell(leaf, 1)));
  await guest.expectEmptyPlan();

  if (!leaves[0].apart) {
    await server.set(Object.fromEntries(leaves.map(({ key }) => [key, original[key]])));
    const { prior, planned } = await guest.apply();
    const unseen = leaves.filter(
      ({ path }) => JSON.stringify(valueAt(prior, ...path)) === JSON.stringify(valueAt(planned, ...path)),
    );
    expect(
      unseen.map(({ path }) => formatPath(path)),
      "drift that the plan does not show",
    ).toEqual([]);
    expect(await read(), "mended").toEqual(expected((leaf) => spell(leaf, 1)));
    await guest.apply(config(0));
  }

  const last = leaves[0].apart ? 1 : 0;
  const needed = (leaf: Leaf) => valueAt(bare, ...leaf.path) !== null;
  await guest.apply(leaves.filter(needed).reduce((all, leaf) => put(all, leaf.path, leaf.values[last]), bare));
  expect(await read(), "unset").toEqual(
    expected((leaf) => (leaf.stays || needed(leaf) ? spell(leaf, last) : (leaf.unset ?? leaf.absent ?? ""))),
  );
  await guest.expectEmptyPlan();

  const devices = guest.state.container ? [] : blocks.filter(({ key }) => key && key !== "rootfs");
  if (devices.length > 0) {
    await guest.apply({ ...guest.config, ...Object.fromEntries(devices.map(({ path }) => [path[0], []])) });
    const left = await server.config();
    const isOwnDisk = (key: string) => original[key]?.includes(`vm-${id.split("/").at(-1)}-disk`);
    const bootDisk = original.boot?.replace("order=", "").split(";").find(isOwnDisk);
    expect(
      devices.map(({ key = "" }) => key).filter((key) => key in left),
      "all but the boot disk are removed",
    ).toEqual(devices.some(({ key }) => key === bootDisk) ? [bootDisk] : []);
    await guest.expectEmptyPlan();
  }
}
