import { type Area, anyUser, get } from "../../core/route.ts";
import { MACROS } from "./grammar.ts";
import { CLUSTER, firewallFiles, GUESTS, HOST } from "./model.ts";
import { aliasRoutes, groupRoutes, ipSetRoutes, referenceRoute } from "./named.ts";
import { optionRoutes } from "./options.ts";
import { ruleRoutes } from "./rules.ts";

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

  guestCloned({ cluster }, source, clone) {
    const files = firewallFiles(cluster);
    const file = files.get(String(source.vmid));
    if (file) files.set(String(clone.vmid), structuredClone(file));
    else files.delete(String(clone.vmid));
  },
};
