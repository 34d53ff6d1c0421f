import { assertUnmodified, fail } from "../../core/errors.ts";
import { configId, listOf, nodeName } from "../../core/formats.ts";
import { flag, integer, oneOf, required, text } from "../../core/params.ts";
import { del, get, needs, post, put } from "../../core/route.ts";
import { checkSection, editParams, editSection, type Section, type SectionType } from "../../core/section-file.ts";
import { acmePlugins } from "../../model/acme.ts";
import type { Cluster } from "../../model/cluster.ts";
import { dnsApi } from "./dns-apis.ts";

const id = required(configId);
const type = oneOf("dns standalone");
const SETTINGS = {
  id,
  api: dnsApi,
  data: text(),
  disable: flag,
  nodes: listOf(nodeName),
  "validation-delay": integer(0, 172_800),
};

function typeOf(name: unknown): SectionType {
  if (name !== "dns") return { required: [], optional: ["nodes", "disable"] };
  return { required: ["api"], optional: ["data", "nodes", "disable", "validation-delay"] };
}

/** `data` goes in as base64, and comes out as plain text. */
function decoded(section: Section): Section {
  return "data" in section ? { ...section, data: Buffer.from(String(section.data), "base64").toString() } : section;
}

function rowOf(cluster: Cluster, plugin: string): Section {
  const file = acmePlugins(cluster);
  return { ...(file.get(plugin) ?? fail(`ACME plugin '${plugin}' not defined`)), plugin, digest: file.digest };
}

const [ALL, ONE] = ["/cluster/acme/plugins", "/cluster/acme/plugins/{id}"] as const;
const LOCK = "file-priv_acme_plugins_cfg";
const allow = needs("/", "Sys.Modify");

export const pluginRoutes = [
  get(ALL, { privileged: true, allow, params: { type } }, ({ cluster }, input) =>
    [...acmePlugins(cluster).keys()]
      .map((name) => rowOf(cluster, name))
      .filter((row) => !input.type || row.type === input.type),
  ),
  get(ONE, { privileged: true, allow, params: { id } }, ({ cluster }, input) => rowOf(cluster, input.id)),
  post(
    ALL,
    { allow, params: { ...SETTINGS, type: required(type) } },
    ({ cluster }, { id: name, type: kind, ...params }) =>
      cluster.locked(LOCK, () => {
        if (acmePlugins(cluster).has(name)) fail(`ACME plugin ID '${name}' already exists`);
        acmePlugins(cluster).set(name, { ...decoded(checkSection(typeOf(kind), params, true)), type: kind });
      }),
  ),
  put(
    ONE,
    { allow, params: { ...SETTINGS, ...editParams } },
    ({ cluster }, { id: name, digest, delete: unset, ...params }) =>
      cluster.locked(LOCK, () => {
        const file = acmePlugins(cluster);
        assertUnmodified(file.digest, digest);
        const held = file.get(name) ?? fail(`ACME plugin ID '${name}' does not exist`);
        const kind = typeOf(held.type);
        file.set(name, { ...editSection(kind, held, {}, unset), ...decoded(checkSection(kind, params, false)) });
      }),
  ),
  del(ONE, { allow, params: { id } }, ({ cluster }, input) =>
    cluster.locked(LOCK, () => void acmePlugins(cluster).delete(input.id)),
  ),
];
