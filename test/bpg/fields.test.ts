// From the declarations: every field is set at create, set on a clone, imported, changed, drifted and unset.
import { readdirSync, readFileSync } from "node:fs";
import { beforeAll, describe, expect, it } from "vitest";
import { bpgContainer } from "../../src/compat/bpg/container/container.ts";
import { bpgVm } from "../../src/compat/bpg/vm/vm.ts";
import { codecOf } from "../../src/schema/codecs.ts";
import { held } from "../guests/every-field.ts";
import { driver } from "../support/driver.ts";
import { ARCHIVE, asRoot, makeTemplate, onServer } from "../support/guests.ts";
import {
  CONTAINER,
  configWith,
  containerSamples,
  type Field,
  leavesOf,
  SAMPLE_CLUSTER,
  type Samples,
  VM,
  valuesOf,
  vmSamples,
} from "./samples.ts";

const text = (file: string) => readFileSync(new URL(file, import.meta.url), "utf8");

/** These reach the server as something other than a key, and have tests of their own in this folder. */
const OWN_TESTS =
  /^(?:vm_id|node_name|started|template|unprivileged|pool_id|idmap\..*|clone\.(?:vm_id|full|datastore_id)|\w+\.(?:interface|device|file_id|import_from|path_in_datastore|template_file_id)|(?:network_\w+|watchdog|audio_device)\.enabled|.*user_account\.(?:password|keys))$/;

function expectHeld(config, field: Field, value) {
  const { attribute, key = "" } = field;
  const spell = (each) => (each === null || each === undefined ? "" : codecOf(attribute).encode(each));
  const wanted = attribute.option === "size" && key !== "ivshmem" ? String(value).replace(/\d$/, "$&G") : spell(value);
  const fallback = spell(attribute.serverDefault);
  const actual = held(config, { ...field, key })?.replace(/,name=vm-\d+-ivshmem/, "");
  expect(actual ?? fallback, `${field.name}: ${key} is ${config[key]}`).toBe(wanted || fallback);
}

/** An import leaves these out, or gives the same thing under another name. */
const SPELLED_OTHERWISE = /^(?:smbios\.uuid|mount_point\.volume|.*dns\.server)$/;

/** These change what other fields do. */
const LONERS = ["protection", "cpu.architecture", "boot_order"];

function blocksOf({ path }: Field, samples: Samples) {
  const beside = path.flatMap((_, index) => Object.keys(samples.beside[path.slice(0, index + 1).join(".")] ?? {}));
  return [path[0], ...beside];
}

/** Fields of different blocks share a guest, which makes the run several times cheaper. */
function partiesOf(fields: Field[], samples: Samples) {
  const parties: Field[][] = [];
  for (const field of fields) {
    const clashes = (other: Field) =>
      [field, other].some(({ name }) => LONERS.includes(name)) ||
      blocksOf(other, samples).some((name) => blocksOf(field, samples).includes(name));
    const party = parties.find((each) => !each.some(clashes));
    if (party) party.push(field);
    else parties.push([field]);
  }
  return parties;
}

const at = (state, path: string[]) => path.reduce((block, step, index) => (index ? block?.[0] : block)?.[step], state);

describe.each([
  { type: VM, dialect: bpgVm, samples: vmSamples },
  { type: CONTAINER, dialect: bpgContainer, samples: containerSamples },
])("$type", ({ type, dialect: { attributes, kind }, samples }) => {
  const fields = leavesOf(attributes, samples);

  it("has no attribute that neither reaches the server nor is documented as client-side", () => {
    const documented = text("../../docs/migrate-from-bpg.md").split("## Client-side attributes")[1]?.split("\n## ")[0];
    const tests = readdirSync(new URL(".", import.meta.url))
      .filter((file) => /^(?!fields).*\.test\.ts$/.test(file))
      .map(text)
      .join();
    const isTested = ({ name, path }: Field) => OWN_TESTS.test(name) && new RegExp(`\\b${path.at(-1)}\\b`).test(tests);
    const rest = fields.filter((field) => !field.key && !field.attribute.output && !isTested(field));
    expect(rest.map(({ name }) => name).filter((name) => !documented?.includes(`\`${name}\``))).toEqual([]);
  });

  describe("on the server", () => {
    let cluster: Awaited<ReturnType<typeof driver>>;
    beforeAll(async () => {
      cluster = await driver({ timeScale: 0.0001, cluster: SAMPLE_CLUSTER });
      Object.assign(cluster.env, asRoot(cluster.sim));
      cluster.warm = true;
      const disks = kind === "qemu" ? { scsi0: "local-lvm:1" } : { ostemplate: ARCHIVE, rootfs: "local-lvm:1" };
      await makeTemplate(cluster.sim, 9001, disks, "pve", kind);
    });

    const parties = partiesOf(
      fields.filter(({ key }) => key),
      samples,
    );
    it.concurrent.each(parties.map((party) => [party.map(({ name }) => name).join(", "), party] as const))(
      "%s",
      async (_, party) => {
        const [first, second] = [0, 1].map((index) => (field: Field) => valuesOf(field, samples)[index]);
        const config = (valueFor: (field: Field) => unknown, source?: object) =>
          Object.assign(
            configWith(party[0], valueFor(party[0]), samples, source),
            ...party.map((field) => {
              const whole = configWith(field, valueFor(field), samples, source);
              return Object.fromEntries(blocksOf(field, samples).map((name) => [name, whole[name]]));
            }),
          );
        const serverOf = (guest) => onServer(cluster.sim, guest.state.vm_id);
        const expectAll = async (guest, valueFor: (field: Field) => unknown) => {
          const now = await serverOf(guest).config();
          for (const field of party) expectHeld(now, field, valueFor(field));
          await guest.expectEmptyPlan();
          return now;
        };

        const clone = await cluster.create(type, config(first, { clone: [{ vm_id: 9001 }] }));
        await expectAll(clone, first);
        const guest = await cluster.create(type, config(first));
        const original = await expectAll(guest, first);

        const imported = await cluster.import(type, `pve/${guest.state.id}`);
        for (const field of party.filter(({ name }) => !SPELLED_OTHERWISE.test(name)))
          expect(at(imported.state, field.path), field.name).toEqual(first(field));
        await imported.expectEmptyPlan(config(first));

        expect((await guest.apply(config(second))).action).toBe("update");
        await expectAll(guest, second);

        const drifting = party.filter(({ name }) => !samples.noDrift.includes(name));
        for (const { key = "" } of drifting)
          await serverOf(guest).set(original[key] === undefined ? { delete: key } : { [key]: original[key] });
        const { changed } = await guest.apply();
        expect(changed.map((path) => path.split(".")[0])).toEqual(
          expect.arrayContaining(drifting.map(({ path }) => path[0])),
        );
        await expectAll(guest, second);

        await guest.apply(config((field) => (drifting.includes(field) ? first : second)(field)));
        const before = await serverOf(guest).config();
        const essential = party.filter(
          ({ name, attribute }) => attribute.required || /\.(?:mapping|host|id)$/.test(name),
        );
        await guest.apply({
          ...config(() => null),
          ...Object.fromEntries(essential.map(({ path }) => [path[0], null])),
        });
        const after = await serverOf(guest).config();
        for (const field of party) {
          const { name, key = "" } = field;
          if (samples.sticky.includes(name))
            expect(held(after, { ...field, key }), name).toBe(held(before, { ...field, key }));
          else if (essential.includes(field)) expect(after[key], name).toBeUndefined();
          else expectHeld(after, field, name === "cdrom.file_id" ? "cdrom" : field.attribute.default);
        }
        await guest.expectEmptyPlan();
      },
    );
  });
});
