import manifest from "../../package.json" with { type: "json" };
import { bpgGuests } from "../compat/bpg/index.ts";
import { withBpgSpelling } from "../compat/bpg/namesakes.ts";
import { peerFiles } from "../compat/files/index.ts";
import { telmate } from "../compat/telmate/index.ts";
import type { Connection, Family, Resource } from "../objects/connection.ts";
import { access } from "../resources/access/index.ts";
import { backup } from "../resources/backup/index.ts";
import { certificates } from "../resources/certificates/index.ts";
import { tiedToCluster } from "../resources/cluster-identity.ts";
import { firewall } from "../resources/firewall/index.ts";
import { guests } from "../resources/guests/index.ts";
import { ha } from "../resources/ha/index.ts";
import { hardware } from "../resources/hardware/index.ts";
import { image } from "../resources/image/index.ts";
import { network } from "../resources/network/index.ts";
import { node } from "../resources/node/index.ts";
import { notifications } from "../resources/notifications/index.ts";
import { pools } from "../resources/pools/index.ts";
import { sdn } from "../resources/sdn/index.ts";
import { storage } from "../resources/storage/index.ts";
import { volume } from "../resources/volume/index.ts";
import type { Catalog, ProviderType } from "../schema/resource.ts";
import { mapValues } from "../schema/values.ts";
import { providerAttributes } from "./block/attributes.ts";

/**
 * The families, under their headings in the reference.
 * Each family's index holds only lazy loaders, so listing it here costs nothing at start-up.
 */
export const sections: Readonly<Record<string, readonly Family[]>> = {
  Guests: [withBpgSpelling(guests)],
  "Images and volumes": [image, volume],
  Storage: [storage],
  "Access and pools": [access, pools],
  "Node networks": [network],
  SDN: [sdn],
  Firewall: [firewall],
  "HA and replication": [ha],
  "Backups and snapshots": [backup],
  "Nodes and cluster": [node],
  Hardware: [hardware],
  Certificates: [certificates],
  Notifications: [notifications],
  "Guests in bpg's form": [bpgGuests],
  "Files in bpg's and Telmate's forms": [peerFiles],
  "Guests and pools in Telmate's form": [telmate],
};

const families = Object.values(sections).flat();

async function wrap(name: string, type: Resource): Promise<Resource> {
  if (!type.attributes.guest_identity) return tiedToCluster(type);
  const { notingOwnGuests } = await import("../resources/own-guests.ts");
  return tiedToCluster(notingOwnGuests(name, type));
}

/** A family's resources as the engines get them. */
export function resourcesOf({ resources = {} }: Family): Catalog<Resource> {
  return mapValues(resources, (load, name) => {
    let loaded: Promise<Resource> | undefined;
    return () => (loaded ??= load().then((type) => wrap(name, type)));
  });
}

export const provider: ProviderType<Connection> = {
  description: "Manages Proxmox VE clusters through their API.",
  version: manifest.version,
  attributes: providerAttributes,
  prompts: (env) => (env.PM_OTP_PROMPT?.trim() === "1" && !env.PM_OTP?.trim() ? ["pm_otp"] : []),
  resources: Object.fromEntries(families.flatMap((family) => Object.entries(resourcesOf(family)))),
  dataSources: Object.fromEntries(families.flatMap(({ dataSources = {} }) => Object.entries(dataSources))),
  configure: async (...given) => (await import("./block/configure.ts")).configure(...given),
};
