import { assertUnmodified, errorText, fail } from "../../core/errors.ts";
import { configId, listOf, nodeName } from "../../core/formats.ts";
import { arrayOf, flag, required, text } from "../../core/params.ts";
import {
  type Area,
  anyUser,
  type Call,
  del,
  either,
  get,
  needs,
  needsAny,
  post,
  put,
  type Route,
} from "../../core/route.ts";
import { checkSection, editParams, editSection, type Section } from "../../core/section-file.ts";
import { splitList } from "../../core/text.ts";
import {
  assertEntryFits,
  MAP_ENTRIES,
  type MappingKind,
  mapEntries,
  mappings,
  PCI_DEVICES,
  USB_DEVICES,
} from "../../model/hardware.ts";

const SEEING = ["Mapping.Use", "Mapping.Modify", "Mapping.Audit"];

function checks(kind: MappingKind, id: string, mapping: Section, node: string): Record<string, string>[] {
  const entries = mapEntries(kind, mapping).filter((entry) => entry.node === node);
  if (entries.length === 0) return [{ severity: "warning", message: `No mapping for node ${node}.` }];
  return entries.flatMap((entry) => {
    try {
      assertEntryFits(kind, id, entry, mapping);
      return [];
    } catch (error) {
      return [{ severity: "error", message: `Invalid configuration: ${errorText(error)}` }];
    }
  });
}

/** Only the node that takes the request looks for its directory. */
function assertDirectories({ node }: Call, id: string, mapping: Section): void {
  const entries = mapEntries("dir", mapping);
  for (const entry of entries) {
    if (entry.node === node.name) assertEntryFits("dir", id, entry, mapping);
    const count = entries.filter((other) => other.node === entry.node).length;
    if (count > 1) fail(`Node '${entry.node}' is specified ${count} times.`);
  }
}

function mappingRoutes(kind: MappingKind): Route[] {
  const [all, one] = [`/cluster/mapping/${kind}`, `/cluster/mapping/${kind}/{id}`] as const;
  const flags = kind === "pci" ? { mdev: flag, "live-migration-capable": flag } : undefined;
  const type = { required: ["map"], optional: ["description", ...Object.keys(flags ?? {})] };
  const map = arrayOf(MAP_ENTRIES[kind]);
  const settings = { ...flags, description: text({ maxLength: 4096 }), map };
  const noun = kind === "dir" ? "directory" : "hardware";
  const lock = `file-mapping_${kind === "dir" ? "directory" : kind}_cfg`;
  const modifyAll = needs(`/mapping/${kind}`, "Mapping.Modify");
  const checked = (call: Call, id: string, params: Record<string, unknown>): Section => {
    const section = checkSection(type, params, true);
    if (kind === "dir") assertDirectories(call, id, section);
    return section;
  };
  return [
    get(all, { allow: anyUser, params: { "check-node": nodeName } }, ({ cluster, caller }, { "check-node": name }) => {
      const [file, node] = [mappings(cluster)[kind], name && cluster.node(name).name];
      return [...file]
        .filter(([id]) => caller.canAny(`/mapping/${kind}/${id}`, ...SEEING))
        .map(([id, mapping]) => ({
          ...{ ...mapping, id, digest: file.digest },
          ...(node && { [kind === "usb" ? "errors" : "checks"]: checks(kind, id, mapping, node) }),
        }));
    }),
    get(
      one,
      {
        privileged: true,
        allow: either(...SEEING.map((each) => needs(`/mapping/${kind}/{id}`, each))),
        params: { id: required(configId) },
      },
      ({ cluster }, { id }) => {
        const file = mappings(cluster)[kind];
        return { ...(file.get(id) ?? fail(`mapping '${id}' not found`)), digest: file.digest };
      },
    ),
    post(
      all,
      { allow: modifyAll, params: { ...settings, id: required(configId), map: required(map) } },
      (call, { id, ...params }) => {
        const [file, section] = [mappings(call.cluster)[kind], checked(call, id, params)];
        const create = (): void => {
          if (file.has(id)) fail(`${kind} ID '${id}' already defined`);
          file.set(id, { ...section, type: kind });
        };
        return call.cluster.locked(lock, create, `create ${noun} mapping failed`);
      },
    ),
    put(
      one,
      {
        allow: needs(`/mapping/${kind}/{id}`, "Mapping.Modify"),
        params: { ...settings, ...editParams, id: required(configId), map: kind === "usb" ? required(map) : map },
      },
      (call, { id, digest, delete: unset, ...params }) => {
        const file = mappings(call.cluster)[kind];
        const update = (): void => {
          assertUnmodified(file.digest, digest);
          const held = file.get(id) ?? fail(`${kind} ID '${id}' does not exist`);
          // Whatever the schema says, an update is checked as a whole section, and so needs the map.
          file.set(id, editSection(type, held, checked(call, id, params), unset));
        };
        return call.cluster.locked(lock, update, `update ${noun} mapping failed`);
      },
    ),
    del(one, { allow: modifyAll, params: { id: required(configId) } }, ({ cluster }, { id }) =>
      cluster.locked(lock, () => void mappings(cluster)[kind].delete(id), `delete ${kind} mapping failed`),
    ),
  ];
}

export const hardwareArea: Area = {
  routes: [
    ...(["dir", "pci", "usb"] as const).flatMap(mappingRoutes),
    get(
      "/nodes/{node}/hardware/pci",
      {
        privileged: true,
        allow: needsAny("/", "Sys.Audit", "Sys.Modify"),
        params: { "pci-class-blacklist": listOf(), verbose: flag },
      },
      (_, { "pci-class-blacklist": hidden = "05;06;0b", verbose = true }) =>
        PCI_DEVICES.filter((device) => !splitList(hidden).some((prefix) => device.class.startsWith(`0x${prefix}`))).map(
          (each) => (verbose ? each : { id: each.id, class: each.class, vendor: each.vendor, device: each.device }),
        ),
    ),
    get("/nodes/{node}/hardware/usb", { privileged: true, allow: needs("/", "Sys.Modify") }, () => USB_DEVICES),
  ],
};
