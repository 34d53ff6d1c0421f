import { type Area, anyUser, get } from "../../core/route.ts";
import type { Archive } from "../../model/archive.ts";
import { MACROS } from "./grammar.ts";
import { CLUSTER, type FirewallFile, firewallFiles, GUESTS, HOST } from "./model.ts";
import { aliasRoutes, groupRoutes, ipSetRoutes, referenceRoute } from "./named.ts";
import { optionRoutes } from "./options.ts";
import { ruleRoutes } from "./rules.ts";

const archived = new WeakMap<Archive, FirewallFile>();

/** A file that has only been read is not there. */
function isWritten({ options, rules, aliases, ipset }: FirewallFile): boolean {
  return Object.keys(options).length + rules.entries.length + aliases.size + ipset.size > 0;
}

export const firewallArea: Area = {
  routes: [
    ...[CLUSTER, HOST, ...GUESTS].flatMap((level) => [...optionRoutes(level), ...ruleRoutes(level)]),
    ...[CLUSTER, ...GUESTS].flatMap((level) => [...aliasRoutes(level), ...ipSetRoutes(level), referenceRoute(level)]),
    ...groupRoutes,
    ...ruleRoutes(CLUSTER, true),
    get("/cluster/firewall/macros", { allow: anyUser }, () => MACROS.map((macro) => ({ macro, descr: macro }))),
  ],

  guestDestroyed({ cluster }, { vmid }) {
    firewallFiles(cluster).delete(String(vmid));
  },

  guestBackedUp({ cluster }, { vmid }, archive) {
    const file = firewallFiles(cluster).get(String(vmid));
    if (file && isWritten(file)) archived.set(archive, structuredClone(file));
  },

  guestRestored({ cluster }, { vmid }, archive) {
    const file = archived.get(archive);
    if (file) firewallFiles(cluster).set(String(vmid), structuredClone(file));
  },

  guestCloned({ cluster }, source, clone) {
    const files = firewallFiles(cluster);
    const file = files.get(String(source.vmid));
    if (file) files.set(String(clone.vmid), structuredClone(file));
    else files.delete(String(clone.vmid));
  },
};
