/** Reduces the API's answers to what they mean, so that two servers can be compared whatever each was sent. */
import { apiSchema, hasApiSchema, type Property, propertyOf } from "./api-schema.ts";

type Json = ReturnType<typeof JSON.parse>;
type Declared = Property & { default?: unknown };

/** These differ from run to run. */
const NOISE = new Set(["digest", "meta", "vmgenid", "ctime", "used", "parent", "next-run", "uptime"]);
/** The server keeps these lists in no order. */
const UNORDERED = new Set(["content", "nodes", "tags", "resources", "hotplug", "vmid", "groups", "members"]);
/** What tells the rows of a list apart. Other lists are ordered. */
const IDENTITIES = [
  ["volid"],
  ["path", "ugid", "roleid"],
  ["poolid"],
  ["pos"],
  ["sid"],
  ["rule"],
  ["id"],
  ["group"],
  ["name"],
  ["cidr"],
];
/** Of a pool's member, all else is a statistic. */
const MEMBER = ["id", "node", "type"];
/** Defaults that the published schema gives only in prose. */
const DEFAULTS: Record<string, string> = {
  ostype: "other",
  keyboard: "en-us",
  memory: "512",
  "memory.current": "512",
  "cpu.cputype": "kvm64",
  "disk.aio": "io_uring",
  "disk.backup": "1",
  "disk.cache": "none",
  "disk.discard": "ignore",
  "disk.replicate": "1",
  "net.type": "veth",
};

/** Property strings whose format the published schema only names. */
const NAMED_FORMATS: Record<string, Record<string, Partial<Declared>>> = {
  ...Object.fromEntries(["smbios", "startup", "ipconfig", "boot", "cicustom", "prune-backups"].map((key) => [key, {}])),
  "amd-sev": { type: { default_key: 1 } },
  cpu: { cputype: { default_key: 1 } },
  hostpci: { host: { default_key: 1 }, pcie: { default: 0 }, "x-vga": { default: 0 }, rombar: { default: 1 } },
  rng: { source: { default_key: 1 }, max_bytes: { default: 1024 }, period: { default: 1000 } },
  watchdog: { model: { default_key: 1, default: "i6300esb" } },
};

function parametersOf(path: string): Record<string, Declared> {
  const kind = /^\/nodes\/[^/]+\/(qemu|lxc)\/\d+\/config$/.exec(path)?.[1];
  const key = kind ? `PUT /nodes/{node}/${kind}/{vmid}/config` : path.startsWith("/storage/") ? "POST /storage" : "";
  return (hasApiSchema && apiSchema(9)[key]?.parameters?.properties) || {};
}

function canonical(key: string, value: unknown): string {
  const text = [value].flat().join(",").trim();
  if (UNORDERED.has(key))
    return text
      .split(/[,;\s]+/)
      .sort()
      .join(",");
  if (/^\d+\.\d+$/.test(text) && key === "rate") return String(Number(text));
  return text.replace(/BC:24:11(:[\dA-F]{2}){3}/gi, "(generated)");
}

function isDefault(name: string, text: string, property: Declared | undefined): boolean {
  const stem = name.replace(/^(ide|sata|scsi|virtio)\d+/, "disk").replace(/^net\d+/, "net");
  const fallback = DEFAULTS[stem] ?? property?.default ?? (property?.type === "boolean" ? 0 : "");
  return text === "" || text === canonical(name, fallback === "yes" ? 1 : fallback);
}

function optionFacts(key: string, text: string, format: Record<string, Declared>): [string, string][] {
  const defaultKey = Object.keys(format).find((option) => format[option]?.default_key) ?? "";
  const parts = text.split(",").map((part) => /^(?:([^=]+)=)?(.*)$/s.exec(part) ?? []);
  const volume = parts.find(([, name]) => name === undefined)?.[2] ?? "";
  return parts
    .map(([, name = defaultKey, value = ""]) => [name, canonical(name, value)] as const)
    .filter(([name, value]) => !isDefault(`${key}.${name}`, value, format[name]))
    .filter(([name, value]) => !(name === "format" && volume.endsWith(`.${value}`)) && name !== "uuid")
    .filter(([name]) => !(name === "size" && volume.includes("-cloudinit")))
    .map(([name, value]) => [`${key}.${name}`, value]);
}

function facts(data: Json, base: string, parameters: Record<string, Declared>): [string, string][] {
  if (Array.isArray(data)) {
    return data.flatMap((row, index) => {
      const identity = IDENTITIES.find((keys) => keys.every((key) => key in row))
        ?.map((key) => row[key])
        .join(" ");
      const kept = base.endsWith("members") ? Object.fromEntries(MEMBER.map((key) => [key, row[key]])) : row;
      return facts(kept, `${base}[${identity ?? index}]`, {});
    });
  }
  return Object.entries<Json>(data ?? {}).flatMap(([key, value]): [string, string][] => {
    const name = base ? `${base}.${key}` : key;
    if (NOISE.has(key) || value === null || value === undefined) return [];
    if ([value].flat().some((item) => typeof item === "object")) return facts(value, name, {});
    const property: Declared | undefined = propertyOf(parameters, key);
    const format = NAMED_FORMATS[key.replace(/\d+$/, "")] ?? property?.format;
    if (typeof format === "object")
      return optionFacts(name, String(value), format).map(([each, text]) => [each.replace(/\.$/, ""), text]);
    const text = canonical(key, value);
    return isDefault(name, text, property) ? [] : [[name, text]];
  });
}

/**
 * How one answer differs in meaning from the recorded one, by fact: `scsi0.size`, `[local:iso/a.iso].format`.
 * Recorded statuses and guest lists keep only their stable fields, so there nothing more is compared.
 */
export function meaningDifferences(path: string, recorded: Json, actual: Json): { fact: string; detail: string }[] {
  const [theirs, ours] = [recorded, actual].map((data) => new Map(facts(data, "", parametersOf(path))));
  const partial = /status\/current$|^\/cluster\/resources/.test(path);
  const further = [...(ours?.keys() ?? [])].filter((fact) => !partial || fact.endsWith("].id"));
  return [...new Set([...(theirs?.keys() ?? []), ...further])]
    .filter((fact) => theirs?.get(fact) !== ours?.get(fact))
    .map((fact) => ({ fact, detail: `ours ${ours?.get(fact) ?? "unset"}, theirs ${theirs?.get(fact) ?? "unset"}` }));
}
