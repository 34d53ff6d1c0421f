import type { Connection, Resource } from "../objects/connection.ts";
import { type Declaration, type Entry, namesOf } from "../objects/family.ts";
import { tiedToCluster } from "../resources/cluster-identity.ts";
import type { Catalog, ProviderType } from "../schema/resource.ts";
import { providerAttributes } from "./block/attributes.ts";
import { catalog } from "./catalog.ts";

/** A loader for each name, which loads and completes its type once. */
function byName<T>(
  entries: readonly Entry<T>[],
  complete: (type: T, name: string, entry: Declaration) => T | Promise<T> = (type) => type,
): Catalog<T> {
  const loaders = entries.flatMap((entry) =>
    namesOf(entry).map((name) => {
      let loaded: Promise<T> | undefined;
      return [name, () => (loaded ??= entry.load().then((type) => complete(type, name, entry)))];
    }),
  );
  return Object.fromEntries(loaders);
}

function movableFrom(twin: string, type: Resource): Resource {
  const move: Resource["move"] = (source, op) =>
    source.type === twin ? (type.upgrade?.(source.state, source.version) ?? source.state) : type.move?.(source, op);
  return { ...type, move };
}

/** Adds what every resource has. */
async function completeResource(declared: Resource, name: string, entry: Declaration): Promise<Resource> {
  const twin = namesOf(entry).find((each) => each !== name);
  const type = twin ? movableFrom(twin, declared) : declared;
  if (!type.attributes.guest_identity) return tiedToCluster(type);
  const { notingOwnGuests } = await import("../resources/own-guests.ts");
  return tiedToCluster(notingOwnGuests(name, type));
}

export const provider: ProviderType<Connection> = {
  description: "Manages Proxmox VE clusters through their API.",
  version: catalog.version,
  attributes: providerAttributes,
  prompts: (env) => (env.PM_OTP_PROMPT?.trim() === "1" && !env.PM_OTP?.trim() ? ["pm_otp"] : []),
  resources: byName(catalog.resources, completeResource),
  dataSources: byName(catalog.dataSources),
  actions: byName(catalog.actions),
  listResources: byName(catalog.listResources),
  ephemeralResources: byName(catalog.ephemeralResources),
  configure: async (...given) => (await import("./block/configure.ts")).configure(...given),
};
