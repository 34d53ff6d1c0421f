// From the declarations: every field is set at create, set on a clone, changed, drifted, imported and unset.
import { beforeAll, describe, expect, it } from "vitest";
import { deviceOf } from "../../src/guest/fields.ts";
import { type Attribute, type Attributes, nestedAttributes } from "../../src/schema/attributes.ts";
import { codecOf } from "../../src/schema/codecs.ts";
import { valueAt } from "../../src/schema/values.ts";
import { driver } from "../support/driver.ts";
import { ARCHIVE, asRoot, makeTemplate, onServer, parts } from "../support/guests.ts";
import type { Samples } from "./field-samples.ts";

interface Field {
  readonly name: string;
  readonly path: string[];
  readonly key: string;
  readonly attribute: Attribute;
  readonly since?: string;
}

export function fieldsOf(attributes: Attributes, samples: Samples, names: string[] = [], outer?: Attribute): Field[] {
  return Object.entries(attributes).flatMap(([own, attribute]): Field[] => {
    const nested = nestedAttributes(attribute.type);
    if (nested && !attribute.output) return fieldsOf(nested, samples, [...names, own], attribute);
    // A write-only value never comes back from the server; `withheld.test.ts` has those.
    if (attribute.writeOnly || attribute.option === "image" || !(attribute.api || attribute.option)) return [];
    const name = [...names, own].join(".");
    const slot = outer?.type.kind === "map" ? (samples.slots[name] ?? samples.slots[names[0]]) : undefined;
    const around = slot ?? (outer && (deviceOf(outer)?.slots[0] ?? outer.api));
    const key = String(attribute.api ?? around).replace("#", slot?.replace(/\D+/, "") ?? "");
    return [
      { name, path: [...names, ...(slot ? [slot] : []), own], key, attribute, since: attribute.since ?? outer?.since },
    ];
  });
}

function valuesFor({ name, attribute: { type, oneOf, serverDefault, min } }: Field, samples: Samples) {
  if (samples.values[name]) return samples.values[name];
  if (type.kind === "boolean") return [!serverDefault, !!serverDefault];
  if (oneOf) return [...oneOf.filter((each) => each !== serverDefault), serverDefault ?? null].slice(0, 2);
  if (type.kind === "number") return [3, 4].map((step) => Math.max(min ?? 0, 0) + step - (min === 1 ? 1 : 0));
  throw new Error(`${name} needs two sample values in field-samples.ts`);
}

function withValue(config, [step, ...rest]: string[], value: unknown) {
  return { ...config, [step]: rest.length > 0 ? withValue(config?.[step], rest, value) : value };
}

/** What the server holds for a field, read without the provider's parser. */
export function held(config, { key, attribute: { option } }: Field) {
  if (config[key] === undefined || option === undefined) return config[key]?.toString().trimEnd() || undefined;
  const all = parts(config[key]);
  const card = Object.entries(all).find(([, value]) => /^(\w\w:){5}\w\w$/.test(value));
  const derived = {
    ...(/^(?:ide|sata|scsi|virtio|efidisk|tpmstate|mp|rootfs)/.test(key) && {
      storage: all[""]?.split(":")[0],
      format: all[""]?.split(".").at(-1),
      volume: all[""],
    }),
    ...(/^net/.test(key) && { model: card?.[0], macaddr: card?.[1] }),
  };
  const unnamed = /^(?:file|current|cputype|enabled|type|host|source|model|dirid|path|device)$/;
  const main = unnamed.test(option) && !/^(?:ide1 model|agent type)$/.test(`${key} ${option}`) ? all[""] : undefined;
  const text = derived[option] ?? all[option] ?? main;
  return all.base64 && option !== "uuid" && text ? Buffer.from(text, "base64").toString() : text;
}

function expectHeld(config, field: Field, value) {
  const { attribute } = field;
  const spell = (each) => (each === null || each === undefined ? "" : codecOf(attribute).encode(each));
  const wanted = /disk|mounts/.test(field.name) && attribute.option === "size" ? value : spell(value);
  const fallback = spell(attribute.serverDefault);
  const sorted = (text: string) => (attribute.type.kind === "string" ? text : text.split(/[;,]/).sort().join());
  expect(sorted(held(config, field) ?? fallback), `${field.key} is ${config[field.key]}`).toBe(
    sorted(wanted || fallback),
  );
}

export function describeEveryField(type: string, attributes: Attributes, samples: Samples, pve: 8 | 9) {
  const kind = type === "proxmox_vm" ? "qemu" : "lxc";
  describe(`every field of ${type} on Proxmox ${pve}`, () => {
    let cluster: Awaited<ReturnType<typeof driver>>;
    beforeAll(async () => {
      const snippets = [
        { name: "snippets/hook.sh", text: "#!/bin/sh\n" },
        { name: "snippets/user.yaml", text: "#cloud-config\n" },
      ];
      const shared = { id: "shared1", type: "dir", content: "images,rootdir,snippets", shared: true, files: snippets };
      cluster = await driver({ pve, timeScale: 0.0001, cluster: { extends: "lab", storages: [shared] } });
      const { sim } = cluster;
      Object.assign(cluster.env, asRoot(sim));
      cluster.warm = true;
      await makeTemplate(
        sim,
        9001,
        kind === "qemu" ? { scsi0: "local-lvm:1" } : { ostemplate: ARCHIVE, rootfs: "local-lvm:1" },
        "pve",
        kind,
      );
      for (const index of [0, 1])
        await sim.call("POST", "/nodes/pve/storage/shared1/content", {
          vmid: 999,
          filename: `vm-999-disk-${index}.raw`,
          size: "1G",
        });
    });

    it.concurrent.each(fieldsOf(attributes, samples))("$name", async (field) => {
      const { name, path, key } = field;
      const [first, second] = valuesFor(field, samples);
      const beside = { node: "pve", power: "stopped", ...(samples.beside[name] ?? samples.beside[path[0]]) };
      const source = kind === "lxc" ? { image: ARCHIVE } : {};
      const config = (value: unknown, from: object = source) => withValue({ ...beside, ...from }, path, value);
      if (pve === 8 && field.since?.startsWith("9")) {
        const { text } = await cluster.resource(type).planFailing(config(first));
        return expect(text).toContain(`needs Proxmox VE ${field.since}`);
      }

      const clone = await cluster.create(type, config(first, { clone: { vm_id: 9001 } }));
      expectHeld(await onServer(cluster.sim, clone.state.vm_id).config(), field, first);
      await clone.expectEmptyPlan();

      const guest = await cluster.create(type, config(first));
      const server = onServer(cluster.sim, guest.state.vm_id);
      const original = await server.config();
      expectHeld(original, field, first);
      await guest.expectEmptyPlan();

      const imported = await cluster.import(type, String(guest.state.vm_id));
      expect(valueAt(imported.state, ...path) ?? field.attribute.serverDefault).toEqual(
        name === "smbios.uuid" ? undefined : first,
      );

      expect((await guest.apply(config(second))).action).toBe("update");
      expectHeld(await server.config(), field, second);
      await guest.expectEmptyPlan();

      if (!samples.noDrift.includes(name) && second !== null) {
        await server.set({ [key]: original[key] });
        expect((await guest.apply()).changed.join()).toContain(path.join("."));
        expectHeld(await server.config(), field, second);
      }

      if (!samples.noDrift.includes(name)) await guest.apply(config(first));
      const before = await server.config();
      const essential = valueAt(beside, ...path) !== null || /\.(?:mapping|volume)$/.test(name);
      await guest.apply(
        essential && !samples.sticky.includes(name) ? { ...beside, ...source, [path[0]]: null } : config(null),
      );
      const after = await server.config();
      if (samples.sticky.includes(name)) expect(held(after, field)).toBe(held(before, field));
      else expectHeld(after, field, null);
      await guest.expectEmptyPlan();
      for (const each of [guest, clone]) {
        await onServer(cluster.sim, each.state.vm_id).set({ protection: 0 });
        await onServer(cluster.sim, each.state.vm_id).call("DELETE", "");
      }
    });
  });
}
