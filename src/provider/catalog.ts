import manifest from "../../package.json" with { type: "json" };
import { bpgGuests } from "../compat/bpg/index.ts";
import { withBpgSpelling } from "../compat/bpg/namesakes.ts";
import { peerFiles } from "../compat/files/index.ts";
import { telmate } from "../compat/telmate/index.ts";
import type { Connection } from "../objects/connection.ts";
import { type Entry, type Family, namesOf } from "../objects/family.ts";
import { access } from "../resources/access/index.ts";
import { backup } from "../resources/backup/index.ts";
import { certificates } from "../resources/certificates/index.ts";
import { cluster } from "../resources/cluster/index.ts";
import { firewall } from "../resources/firewall/index.ts";
import { guests } from "../resources/guests/index.ts";
import { ha } from "../resources/ha/index.ts";
import { hardware } from "../resources/hardware/index.ts";
import { image } from "../resources/image/index.ts";
import { network } from "../resources/network/index.ts";
import { node } from "../resources/node/index.ts";
import { notifications } from "../resources/notifications/index.ts";
import { operations } from "../resources/operations/index.ts";
import { pools } from "../resources/pools/index.ts";
import { sdn } from "../resources/sdn/index.ts";
import { storage } from "../resources/storage/index.ts";
import { volume } from "../resources/volume/index.ts";
import { type Kind, type Kinds, NOUNS } from "../schema/resource.ts";

/**
 * The families, under their headings in the reference.
 * Each family's index holds only lazy loaders, so listing it here costs nothing at start-up.
 */
export const sections: Readonly<Record<string, readonly Family[]>> = {
  Guests: [withBpgSpelling(guests), operations],
  "Images and volumes": [image, volume],
  Storage: [storage],
  "Access and pools": [access, pools],
  "Node networks": [network],
  SDN: [sdn],
  Firewall: [firewall],
  "HA and replication": [ha],
  "Backups and snapshots": [backup],
  "Nodes and cluster": [node, cluster],
  Hardware: [hardware],
  Certificates: [certificates],
  Notifications: [notifications],
  "Guests in bpg's form": [bpgGuests],
  "Files in bpg's and Telmate's forms": [peerFiles],
  "Guests and pools in Telmate's form": [telmate],
};

/** The families' types of one kind. Two with one name are an error, which the build meets first. */
export function entriesOf<K extends Kind>(families: readonly Family[], kind: K): Entry<Kinds<Connection>[K]>[] {
  const entries = families.flatMap((family) => family[kind] ?? []) as Entry<Kinds<Connection>[K]>[];
  const taken = new Set<string>();
  for (const name of entries.flatMap(namesOf)) {
    if (taken.has(name)) throw new TypeError(`The ${NOUNS[kind]} ${name} is declared twice.`);
    taken.add(name);
  }
  return entries;
}

const families = Object.values(sections).flat();

/** Every type, as it is declared. */
export const catalog = {
  version: manifest.version,
  resources: entriesOf(families, "resources"),
  dataSources: entriesOf(families, "dataSources"),
  actions: entriesOf(families, "actions"),
  listResources: entriesOf(families, "listResources"),
  ephemeralResources: entriesOf(families, "ephemeralResources"),
};
